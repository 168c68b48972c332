//! The settings of a compute system.

use std::path::Path;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::error::{Error, Result};

const DEFAULTS: &str = include_str!("../default.toml");

/// The settings of a [`ComputeSystem`](crate::ComputeSystem). Each field is a key of this file:
///
/// ```toml
#[doc = include_str!("../default.toml")]
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// What [`ComputeSystem::default_device`](crate::ComputeSystem::default_device) gives.
    pub device: String,
    /// Whether to use a device's double precision.
    pub use_f64: bool,
    /// Whether to fill memory with NaNs before it is reused, for tests.
    pub poison_memory: bool,
    /// Where short requests use buffers in host memory.
    pub host_buffers: Use,
    /// Where a device's thread makes the driver calls of the threads that send.
    pub deferred_commands: Use,
    /// The most memory to take on each device; 0 for all that it has.
    pub memory_limit_mib: u32,
    /// The most requests that one pipeline works on at once.
    pub max_requests: u32,
    /// The most host memory that those requests' inputs may hold.
    pub max_input_mib: u32,
    /// How long a GPU's thread polls before it sleeps.
    pub gpu_poll_us: u32,
    /// How long a CPU device's thread polls before it sleeps.
    pub cpu_poll_us: u32,
}

/// Whether to use a way that is faster on some devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Use {
    /// Where it is known to be faster.
    Auto,
    /// On every device.
    Always,
    /// On none.
    Never,
}

impl Use {
    pub(crate) fn is_on(self, is_faster: bool) -> bool {
        self == Self::Always || (self == Self::Auto && is_faster)
    }
}

impl Default for Config {
    fn default() -> Self {
        static PARSED: LazyLock<Config> =
            LazyLock::new(|| toml::from_str(DEFAULTS).expect("default.toml holds every key"));
        PARSED.clone()
    }
}

impl Config {
    /// The defaults, with the keys of a TOML text laid over them.
    pub fn from_toml(text: &str) -> Result<Self> {
        let invalid = |error: toml::de::Error| Error::invalid(error.to_string().trim_end());
        let mut keys: toml::Table = DEFAULTS.parse().map_err(invalid)?;
        keys.extend(text.parse::<toml::Table>().map_err(invalid)?);
        // `device = 1` is the natural way to write an index.
        if let Some(index) = keys["device"].as_integer() {
            keys["device"] = index.to_string().into();
        }
        let config: Self = keys.try_into().map_err(invalid)?;
        config.check()?;
        Ok(config)
    }

    /// The defaults, with the keys of a TOML file laid over them.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        std::fs::read_to_string(path)
            .map_err(Error::custom)
            .and_then(|text| Self::from_toml(&text))
            .map_err(|error| Error::invalid(format!("{}: {error}", path.display())))
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (key, value) in
            [("max_requests", self.max_requests), ("max_input_mib", self.max_input_mib)]
        {
            if value == 0 {
                return Err(Error::invalid(format!("{key} must be at least 1")));
            }
        }
        Ok(())
    }
}
