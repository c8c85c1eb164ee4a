//! Reading and writing the files that people own.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::diagnostic::Diagnostic;
use crate::regex;

/// The largest checklist, spec, prompt or settings file that Ralph reads.
pub const MAX_BYTES: u64 = 8 << 20;

/// Reads a UTF-8 file of at most [`MAX_BYTES`], byte for byte.
pub fn read_text(path: &Path) -> Result<String, Diagnostic> {
    let mut bytes = Vec::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if let Err(error) = read {
        let message = format!("cannot read this file: {error}");
        return Err(Diagnostic::new(path, message, "check the path"));
    }
    if bytes.len() as u64 > MAX_BYTES {
        let message = format!("this file is over the limit of {} MiB", MAX_BYTES >> 20);
        return Err(Diagnostic::new(path, message, "split it"));
    }
    match String::from_utf8(bytes) {
        // UTF-16 can pass for UTF-8, but is full of NULs.
        Ok(text) if !text.contains('\0') => Ok(text),
        _ => Err(Diagnostic::new(
            path,
            "this file is not UTF-8 text",
            "save it with the UTF-8 encoding",
        )),
    }
}

/// What is in `folder`, in order of name, with `2-api.md` before `10-docs.md`.
pub(crate) fn list_folder(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_cached_key(|entry| natural_sort_key(&entry.file_name().to_string_lossy()));
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

/// The diagnostic for a failure of [`list_folder`].
pub(crate) fn unreadable_folder(folder: &Path, error: &io::Error) -> Diagnostic {
    let message = format!("cannot read this folder: {error}");
    Diagnostic::new(
        folder,
        message,
        "check that it is a folder, and its permissions",
    )
}

/// `name` in lower case, with its numbers padded so that they sort by value.
fn natural_sort_key(name: &str) -> String {
    let pad = |number: &regex::Captures| format!("{:0>12}", &number[0]);
    regex!("[0-9]+")
        .replace_all(&name.to_lowercase(), pad)
        .into_owned()
}

/// Replaces a file in one step, so that a crash leaves the old content or the new. Keeps its mode
/// and links.
pub fn write_atomically(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    // A new file has no link to follow and no mode to keep, so both look-ups may fail.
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
    let sample = regex!(r"(?i)\.(example|sample|template|dist|defaults)$");
    secret.is_match(path) && !sample.is_match(path)
}

/// Whether `text` holds a private key, or a token in a well-known vendor's format.
pub fn holds_secret(text: &str) -> bool {
    secrets_in(text).next().is_some()
}

/// The tokens in `text` that have a well-known vendor's format, and of each private key enough of
/// one line to tell it from others.
pub fn secrets_in(text: &str) -> impl Iterator<Item = &str> {
    let secret = regex!(
        r"(?x-u) -----BEGIN[A-Z\x20]*PRIVATE\x20KEY-----(\s|\\n)+[A-Za-z0-9+/]{40,}
                ((\s|\\n)+[A-Za-z0-9+/]{40,}){0,2}
            | \bsk-(ant-|proj-)[\w-]{40,} | \bgh[pousr]_[A-Za-z0-9]{36} | \bgithub_pat_\w{60}
            | \bxox[bp]-[0-9]{8,}-[\w-]{20,} | \bAKIA[0-9A-Z]{16}\b | \bsk_live_[A-Za-z0-9]{24}"
    );
    secret
        .find_iter(text)
        .filter_map(|found| found.as_str().lines().last())
        .filter(|found| !found.contains("EXAMPLE"))
}
