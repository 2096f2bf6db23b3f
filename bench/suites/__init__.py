"""Each module is a suite: `run(bench)` measures its cases."""
