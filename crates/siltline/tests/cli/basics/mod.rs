//! Projects, loads, keys and the everyday commands.
