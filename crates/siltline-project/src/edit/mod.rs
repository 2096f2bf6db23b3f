//! Changes to the TOML files that keep their comments and layout.
