//! The configuration file.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use cl_actors_arrays::{DataType, Definition, check_name, keep_digits};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use subtle::ConstantTimeEq;
use toml::Table;
use toml::de::DeTable;

use crate::error::{Result, ensure, invalid, listed};
use crate::model::ResidentKind;

const DEFAULTS: &str = include_str!("../default.toml");

/// A whole configuration file: the keys of a [`cl_actors::Config`], `[data.NAME]` and
/// `[pipelines.NAME]` tables, and these:
///
/// ```toml
#[doc = include_str!("../default.toml")]
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The keys outside any table.
    pub compute: cl_actors::Config,
    /// The table `[service]`.
    pub service: ServiceSettings,
    /// The table `[limits]`.
    pub limits: Limits,
    /// The table `[client]`.
    pub client: ClientSettings,
    /// The table `[nats]`.
    pub nats: NatsSettings,
    /// `[data.NAME]`. Whoever starts a worker reads these files, and gives them to [`Worker::keep`](crate::Worker::keep).
    pub data: BTreeMap<String, DataFile>,
    /// A token that is used instead of `service.token_file`.
    pub token: Option<Token>,
    pub(crate) pipelines: BTreeMap<String, Definition>,
    pub(crate) folder: PathBuf,
}

macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Deserialize)]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {
            $(
                #[doc = concat!("The key `", stringify!($field), "`; see [`Settings`].")]
                $(#[$attribute])*
                pub $field: $type,
            )*
        }
    )*};
}

tables! {
    /// How a server listens, starts and stops.
    ServiceSettings {
        #[serde(default, deserialize_with = "address")] listen: Option<SocketAddr>,
        token_file: Option<PathBuf>,
        tls_certificate: Option<PathBuf>,
        tls_key: Option<PathBuf>,
        shared_memory: bool,
        warm: Vec<DataType>,
        warm_options: bool,
        #[serde(deserialize_with = "seconds")] timeout_s: Duration,
        #[serde(deserialize_with = "seconds")] drain_s: Duration,
        #[serde(deserialize_with = "seconds")] hang_s: Duration,
    }
    /// What callers may ask of a server.
    Limits {
        #[serde(deserialize_with = "positive")] request_mib: u32,
        #[serde(deserialize_with = "positive")] in_flight_mib: u32,
        #[serde(deserialize_with = "positive")] in_flight_requests: u32,
        #[serde(deserialize_with = "positive")] connections: u32,
        work: u64,
        #[serde(deserialize_with = "seconds")] slow_s: Duration,
        #[serde(deserialize_with = "positive")] slow_kib_per_s: u32,
        resident_mib: u32,
        #[serde(deserialize_with = "seconds")] resident_expiry_s: Duration,
    }
    /// How a client reaches a service.
    ClientSettings {
        #[serde(deserialize_with = "positive")] attempts: u32,
        #[serde(deserialize_with = "seconds")] silence_s: Duration,
        #[serde(deserialize_with = "seconds")] reconnect_s: Duration,
        ca_file: Option<PathBuf>,
    }
    /// How workers and clients use NATS.
    NatsSettings {
        group: String,
        #[serde(deserialize_with = "positive")] store_mib: u32,
        #[serde(deserialize_with = "seconds")] store_expiry_s: Duration,
        #[serde(deserialize_with = "positive")] store_replicas: u32,
        inbox: Option<String>,
        credentials_file: Option<PathBuf>,
        nkey_file: Option<PathBuf>,
        tls_certificate: Option<PathBuf>,
        tls_key: Option<PathBuf>,
    }
}

/// A file that every worker keeps on its device.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct DataFile {
    /// The file's path; see [`Settings::path`].
    pub file: PathBuf,
    /// What the file holds.
    pub kind: ResidentKind,
    /// The type to read it as, if not its own.
    #[serde(rename = "type")]
    pub data_type: Option<DataType>,
    /// The column of a sorted array, if the file has several.
    pub column: Option<String>,
}

/// The longest time that a setting or a request may name.
pub(crate) const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    Duration::try_from_secs_f64(f64::deserialize(deserializer)?)
        .ok()
        .filter(|time| !time.is_zero() && *time <= LONGEST)
        .ok_or_else(|| D::Error::custom("the seconds must be above 0, and at most a year"))
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    let first =
        String::deserialize(deserializer)?.to_socket_addrs().ok().and_then(|mut all| all.next());
    first.map(Some).ok_or_else(|| D::Error::custom("write it as HOST:PORT, such as 127.0.0.1:8000"))
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    Some(u32::deserialize(deserializer)?)
        .filter(|&number| number > 0)
        .ok_or_else(|| D::Error::custom("it must be at least 1"))
}

/// Takes a table out of the file, laid over its defaults.
fn take<T: DeserializeOwned>(file: &mut Table, name: &str) -> Result<T> {
    static TABLES: LazyLock<Table> =
        LazyLock::new(|| DEFAULTS.parse().expect("default.toml is TOML"));
    let mut table = TABLES.get(name).and_then(toml::Value::as_table).cloned().unwrap_or_default();
    match file.remove(name) {
        Some(toml::Value::Table(own)) => table.extend(own),
        Some(_) => return Err(invalid!("{name} must be a table")),
        None => {}
    }
    table
        .try_into()
        .map_err(|error| invalid!("[{name}]: {}", error.to_string().trim_end().replace('\n', " ")))
}

impl Default for Settings {
    fn default() -> Self {
        Self::from_toml("").expect("default.toml holds every key")
    }
}

impl Settings {
    /// The defaults, with the keys of a TOML text laid over them.
    pub fn from_toml(text: &str) -> Result<Self> {
        let parse = || {
            let mut file = DeTable::parse(text)?;
            if let Some(pipelines) = file.get_mut().get_mut("pipelines") {
                keep_digits(pipelines.get_mut());
            }
            Table::deserialize(toml::de::Deserializer::from(file))
        };
        let mut file = parse().map_err(|mut error| {
            error.set_input(Some(text));
            invalid!("{}", error.to_string().trim_end())
        })?;
        let settings = Self {
            service: take(&mut file, "service")?,
            limits: take(&mut file, "limits")?,
            client: take(&mut file, "client")?,
            nats: take(&mut file, "nats")?,
            data: take(&mut file, "data")?,
            pipelines: take(&mut file, "pipelines")?,
            compute: match file.iter().find(|(_, value)| value.is_table()) {
                Some((name, _)) => {
                    return Err(invalid!(
                        "there is no table [{name}]; there are: service, limits, client, nats, data, pipelines"
                    ));
                }
                None => cl_actors::Config::from_toml(&file.to_string())?,
            },
            token: None,
            folder: PathBuf::new(),
        };
        let names = settings.data.keys().chain(settings.pipelines.keys());
        names.chain([&settings.nats.group]).try_for_each(|name| check_name(name))?;
        if let Some(inbox) = &settings.nats.inbox {
            let is_plain =
                inbox.bytes().all(|byte| byte.is_ascii_graphic() && !b"*>".contains(&byte));
            ensure!(
                is_plain && !inbox.split('.').any(str::is_empty),
                "nats.inbox must be part of a NATS subject: visible ASCII characters but * and >, with points only between them"
            );
        }
        for (name, data) in &settings.data {
            let is_readable = |own: DataType| !own.is_narrow() || own == DataType::Bool;
            ensure!(
                data.data_type.is_none_or(is_readable),
                "[data.{name}]: its type must be one of {}",
                listed(DataType::NUMBERS)
            );
        }
        Ok(settings)
    }

    /// As [`from_toml`](Self::from_toml), for a file. The paths in it are relative to its folder.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let settings =
            Self::from_toml(&read(path)?).map_err(|error| error.within(path.display()))?;
        Ok(Self { folder: path.parent().unwrap_or(path).to_owned(), ..settings })
    }

    /// Where a file that the configuration names lies.
    pub fn path(&self, named: &Path) -> PathBuf {
        self.folder.join(named)
    }

    /// Lifts the deadline and the limits on work, launches and resident data, for a worker that serves only its owner.
    pub fn without_limits(mut self) -> Self {
        (self.limits.work, self.limits.resident_mib) = (u64::MAX, u32::MAX);
        (self.limits.resident_expiry_s, self.service.timeout_s) = (LONGEST, LONGEST);
        self.service.hang_s = LONGEST;
        self
    }

    /// Vouches for the kernel steps of the configuration's pipelines, which
    /// [`Worker::new`](crate::Worker::new) otherwise refuses.
    ///
    /// # Safety
    ///
    /// For every request that its pipeline's shapes and `require` accept, each kernel must stay inside
    /// its buffers, leave its inputs as they are, and read no local memory that it has not written.
    /// That must hold of the `.cl` files as they are whenever a worker builds them.
    pub unsafe fn trust_kernels(&mut self) {
        for definition in self.pipelines.values_mut() {
            // SAFETY: the caller makes the same promise.
            unsafe { definition.trust_kernels() }
        }
    }

    pub(crate) fn read_token(&self) -> Result<Option<Token>> {
        match (&self.token, &self.service.token_file) {
            (None, Some(file)) => Ok(Some(
                Token::new(&read(&self.path(file))?)
                    .map_err(|error| error.within(file.display()))?,
            )),
            (token, _) => Ok(token.clone()),
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<String> {
    std::fs::read_to_string(path).map_err(|error| invalid!("{}: {error}", path.display()))
}

/// A bearer token. It is never printed.
#[derive(Clone)]
pub struct Token(pub(crate) String);

impl Token {
    /// An error unless, trimmed, the text is at least 16 visible ASCII characters.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        ensure!(
            text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_graphic()),
            "a token must be at least 16 visible ASCII characters; `openssl rand -hex 32` makes one"
        );
        Ok(Self(text.to_owned()))
    }

    pub(crate) fn matches(&self, given: &str) -> bool {
        self.0.as_bytes().ct_eq(given.as_bytes()).into()
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
