//! Tests of the `silt` binary, as a user runs it.

#[macro_use]
mod support;

mod basics;
mod databases;
mod files;
mod log;
mod manual;
mod purge;
mod remote;
mod server;
mod spark;
mod storage;
mod verify;
mod views;
