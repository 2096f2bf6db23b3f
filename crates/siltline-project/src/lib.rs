//! Definitions of a Siltline project: parse, check, edit.
