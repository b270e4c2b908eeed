//! Rustc knows which of the bundle's files it read, but would not notice a new one.

fn main() {
    println!("cargo::rerun-if-changed=bundle");
}
