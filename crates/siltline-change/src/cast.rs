//! Casts that change no value.
