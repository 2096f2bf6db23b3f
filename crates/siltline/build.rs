//! Links `silt` at a fixed address on Linux.
//!
//! Relocating its 340,000 pointers at each start would cost a third of a small load's time. Libraries,
//! heap and stacks are still placed at random.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let setting = |name| std::env::var(name).unwrap_or_default();
    let is_static = setting("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if setting("TARGET").ends_with("-linux-gnu") && !is_static {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
