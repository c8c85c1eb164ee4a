//! Reading and writing the files that people own.

use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use crate::{Diagnostic, regex};

/// The largest checklist, spec, prompt or settings file that Ralph reads.
pub const MAX_BYTES: u64 = 8 << 20;

/// Reads a UTF-8 file of at most [`MAX_BYTES`], byte for byte.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let fault = |message: String, hint: &str| Diagnostic::new(path, message, hint);
    let mut bytes = Vec::new();
    fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(format!("cannot read this file: {error}"), "check the path"))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(fault(format!("this file is over the limit of {} MiB", MAX_BYTES >> 20), "split it"));
    }
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| fault("this file is not UTF-8 text".into(), "save it with the UTF-8 encoding"))
}

/// Replaces a file in one step, so that a crash leaves the old content or the new. Keeps its mode and links.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(content.as_ref())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// Whether a file with this path is, by convention, a store of credentials.
pub fn has_secret_name(path: &str) -> bool {
    let secret = regex!(
        r"(?ix) (^|/) ( \.env([.-][^/]+)? | [^/]+\.env | \.envrc | \.netrc | \.pypirc | \.git-credentials | id_(rsa|dsa|ecdsa|ed25519)
            | \.?credentials(\.(json|toml|ya?ml))? | secrets?\.(json|toml|ya?ml) | [^/]+\.(p12|pfx|jks|keystore|tfstate) ) $"
    );
    secret.is_match(path) && !regex!(r"(?i)\.(example|sample|template|dist|defaults)$").is_match(path)
}

/// Whether `text` holds a private key, or a token in a well-known vendor's format.
pub fn holds_secret(text: &str) -> bool {
    let secret = regex!(
        r"(?x-u) -----BEGIN[A-Z\x20]*PRIVATE\x20KEY-----(\s|\\n)+[A-Za-z0-9+/]{40}
            | \bsk-(ant-|proj-)[\w-]{40,} | \bgh[pousr]_[A-Za-z0-9]{36} | \bgithub_pat_\w{60}
            | \bxox[bp]-[0-9]{8,}-[\w-]{20,} | \bAKIA[0-9A-Z]{16}\b | \bsk_live_[A-Za-z0-9]{24}"
    );
    secret.find_iter(text).any(|found| !found.as_str().contains("EXAMPLE"))
}
