FROM rust:1.95.0-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends qemu-system-x86 ovmf gdb \
    && rm -rf /var/lib/apt/lists/*
RUN rustup component add rust-src llvm-tools clippy rustfmt
