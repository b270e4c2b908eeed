//! `burrow-image FIRMWARE KERNEL IMAGE` writes a bootable disk image.

#[cfg(feature = "bios")]
mod clusters;

use std::{env, path::PathBuf};

use anyhow::{Result, bail};
use bootloader::{BootConfig, DiskImageBuilder};
use bootloader_boot_config::LevelFilter;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [firmware, kernel, image] = &arguments[..] else {
        bail!("usage: burrow-image FIRMWARE KERNEL IMAGE");
    };

    // Logging slows the boot. Errors stay on, since they say why a boot failed.
    let mut config = BootConfig::default();
    config.log_level = LevelFilter::Error;
    config.frame_buffer_logging = false;

    let mut builder = DiskImageBuilder::new(kernel.clone());
    builder.set_boot_config(&config);
    match firmware.to_str() {
        #[cfg(feature = "bios")]
        Some("bios") => builder.create_bios_image(image).and_then(|()| clusters::enlarge(image)),
        #[cfg(feature = "uefi")]
        Some("uefi") => builder.create_uefi_image(image),
        _ => bail!("built without support for {}", firmware.display()),
    }
}
