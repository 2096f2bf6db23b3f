"""The peers of the core suites, a module for each tool. Each imports its tool only in the child that runs it."""
