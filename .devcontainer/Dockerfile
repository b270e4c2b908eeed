FROM rust:1.100.1-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends qemu-system-x86 ovmf gdb \
    && rm -rf /var/lib/apt/lists/*
RUN rustup component add clippy rustfmt \
    && rustup toolchain install 1.95.0 -c rust-src -c llvm-tools
