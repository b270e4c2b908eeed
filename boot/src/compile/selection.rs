//! Which part of a package to build.

use clap::Args;

/// These are cargo's own options.
#[derive(Args, Clone, Default)]
pub struct Selection {
    /// The package, in a workspace
    #[arg(short, long, value_name = "NAME")]
    pub package: Option<String>,
    /// The binary, in a package that has several
    #[arg(long, value_name = "NAME")]
    pub bin: Option<String>,
    /// An example of the package
    #[arg(long, value_name = "NAME", conflicts_with = "bin")]
    pub example: Option<String>,
    /// Features to switch on, separated by commas (repeatable)
    #[arg(short = 'F', long, value_name = "FEATURES")]
    features: Vec<String>,
    /// Switch on every feature
    #[arg(long)]
    all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    no_default_features: bool,
}

impl Selection {
    /// The arguments for cargo. `otherwise` picks the targets if none is named.
    pub fn arguments(&self, otherwise: Option<&str>) -> Vec<String> {
        let named = [("package", &self.package), ("bin", &self.bin), ("example", &self.example)];
        let named = named
            .into_iter()
            .filter_map(|(option, name)| Some(format!("--{option}={}", name.as_ref()?)));
        let flags = [
            self.all_features.then_some("--all-features"),
            self.no_default_features.then_some("--no-default-features"),
            otherwise.filter(|_| self.bin.is_none() && self.example.is_none()),
        ];
        let features = self.features.iter().map(|features| format!("--features={features}"));
        named.chain(features).chain(flags.into_iter().flatten().map(String::from)).collect()
    }
}
