//! Databases, files and change logs, decoded into changes.
