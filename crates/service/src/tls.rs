//! rustls, set up from the configuration's PEM files.

use std::path::Path;
use std::sync::Arc;

use hyper_rustls::ConfigBuilderExt;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::error::{Result, ensure, invalid};
use crate::settings::Settings;

/// The program's choice, else ring, which needs no more than a C compiler to build.
#[allow(deprecated, reason = "rustls marks ring for its lack of post-quantum key exchange")]
fn provider() -> Arc<CryptoProvider> {
    CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(ring::default_provider()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| invalid!("{}: {error}", path.display()))?;
    ensure!(!all.is_empty(), "{} holds no certificate", path.display());
    Ok(all)
}

pub(crate) fn for_server(settings: &Settings) -> Result<Option<TlsAcceptor>> {
    let (chain, key) = match (&settings.service.tls_certificate, &settings.service.tls_key) {
        (Some(chain), Some(key)) => (certificates(&settings.path(chain))?, settings.path(key)),
        (None, None) => return Ok(None),
        _ => return Err(invalid!("TLS needs both service.tls_certificate and service.tls_key")),
    };
    let key = PrivateKeyDer::from_pem_file(&key)
        .map_err(|error| invalid!("{}: {error}", key.display()))?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(|error| invalid!("service.tls_certificate and service.tls_key: {error}"))?;
    // A client that offers both gets the first, which is faster. gRPC's clients offer only the second.
    config.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec(), b"http/1.0".to_vec()];
    Ok(Some(Arc::new(config).into()))
}

/// The system's authorities are slow to load, so that happens only if TLS `is_used`.
pub(crate) fn for_client(settings: &Settings, is_used: bool) -> Result<ClientConfig> {
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| invalid!("{error}"))?;
    let mut roots = RootCertStore::empty();
    let builder = match &settings.client.ca_file {
        Some(file) => {
            roots.add_parsable_certificates(certificates(&settings.path(file))?);
            builder.with_root_certificates(roots)
        }
        None if is_used => {
            builder.with_native_roots().map_err(|error| invalid!("{error}; set client.ca_file"))?
        }
        None => builder.with_root_certificates(roots),
    };
    Ok(builder.with_no_client_auth())
}
