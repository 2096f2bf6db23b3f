//! The pipeline from changes to one commit, and verification.
