//! Plans and the server.
