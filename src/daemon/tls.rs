//! The server's side of TLS, on the OpenSSL that the clients and librdkafka link.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use openssl::pkey::PKey;
use openssl::ssl::{SslAcceptor, SslMethod};

/// A certificate and its key, which are read again when their files change.
pub struct Identity {
    certificate_path: PathBuf,
    key_path: PathBuf,
    modified_at: [Option<SystemTime>; 2],
    acceptor: SslAcceptor,
}

fn get_modified_time(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn load_acceptor(certificate_path: &Path, key_path: &Path) -> Result<SslAcceptor> {
    let describe_certificate = || format!("--tls-cert {}", certificate_path.display());
    let describe_key = || format!("--tls-key {}", key_path.display());
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    // OpenSSL's own message for a file that it cannot open is obscure.
    fs::File::open(certificate_path).with_context(describe_certificate)?;
    builder
        .set_certificate_chain_file(certificate_path)
        .context("not a PEM certificate chain")
        .with_context(describe_certificate)?;
    let key_pem = fs::read(key_path).with_context(describe_key)?;
    // The empty passphrase keeps OpenSSL from prompting for one.
    let key = PKey::private_key_from_pem_passphrase(&key_pem, b"")
        .context("not an unencrypted PEM private key")
        .with_context(describe_key)?;
    builder
        .set_private_key(&key)
        .and_then(|()| builder.check_private_key())
        .context("not the key of --tls-cert")
        .with_context(describe_key)?;
    Ok(builder.build())
}

impl Identity {
    pub fn load(certificate_path: PathBuf, key_path: PathBuf) -> Result<Self> {
        let modified_at = [&*certificate_path, &key_path].map(get_modified_time);
        let acceptor = load_acceptor(&certificate_path, &key_path)?;
        Ok(Self { certificate_path, key_path, modified_at, acceptor })
    }

    /// While a renewal has replaced only one of the files, the previous pair stays in use.
    pub fn get_acceptor(&mut self) -> SslAcceptor {
        let modified_at = [&*self.certificate_path, &self.key_path].map(get_modified_time);
        if modified_at != self.modified_at {
            self.modified_at = modified_at;
            match load_acceptor(&self.certificate_path, &self.key_path) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(error) => {
                    tracing::warn!(error = format!("{error:#}"), "keeping the previous certificate")
                }
            }
        }
        self.acceptor.clone()
    }
}
