//! Builds the TLS configuration: which authorities a job trusts, and which client certificate it presents.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use crate::model::{Endpoint, Error, Result};

/// `table` is where the job file describes the endpoint.
pub fn config(endpoint: &Endpoint, table: &str) -> Result<Arc<ClientConfig>> {
    let unreadable = |key: &str, path: &Path| Error::invalid(format!("{table}.{key}: cannot read {}", path.display()));
    let certificates = |key, path: &Path| {
        let all: Result<Vec<_>, _> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
        let some = all.and_then(|all| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) });
        some.map_err(|error| unreadable(key, path).because(error))
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &endpoint.ca_file {
        Some(path) => certificates("ca_file", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let versions = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config =
        versions.map_err(|error| Error::bug("TLS has no version").because(error))?.with_root_certificates(roots);
    let Some((certificate, key)) = &endpoint.identity else { return Ok(Arc::new(config.with_no_client_auth())) };
    let chain = certificates("cert_file", certificate)?;
    // The parser's error is left out because it may quote a line of the private key.
    let key = PrivateKeyDer::from_pem_file(key).map_err(|error| match error {
        pem::Error::Io(error) => unreadable("key_file", key).because(error),
        _ => unreadable("key_file", key).because("it holds no private key in PEM form"),
    })?;
    let mismatch = |error| Error::invalid(format!("{table}.cert_file and key_file cannot be used")).because(error);
    config.with_client_auth_cert(chain, key).map(Arc::new).map_err(mismatch)
}
