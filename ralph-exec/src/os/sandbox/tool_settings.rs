//! The settings of package managers, less the logins that they keep among them.

use ralph_core::{ecosystem, regex};
use regex::Captures;

use super::home;
use crate::os::files;

/// One file of settings.
pub struct ToolSettings {
    /// With every login emptied.
    pub text: String,
    pub logins: Vec<String>,
}

impl ToolSettings {
    /// Each such file that the user has, by its usual path in the home folder.
    pub fn of_user() -> Vec<(&'static str, Self)> {
        let read = |path| {
            // What Ralph cannot read, the user's tools cannot read either.
            let text = files::read_text(&home::of_user(path)).ok()??;
            Some((path, Self::of(&text)))
        };
        let paths = ecosystem::home(|home| home.settings);
        paths.into_iter().filter_map(read).collect()
    }

    /// It reads `.npmrc`, INI, TOML, YAML, XML and properties alike, as keys and values on a line.
    pub fn of(original: &str) -> Self {
        let mut logins = vec![];
        for found in regex!(r"://([^/@\s]+)@").captures_iter(original) {
            logins.extend(found[1].rsplit(':').next().map(String::from));
        }
        let login = regex!(
            r#"(?ix) (?<key> (auth|authident|token|password|passphrase|secret|api.?key) ["']? [\ \t]* [=:>][\ \t]* )
                ( "(?<double>[^"\n]*)" | '(?<single>[^'\n]*)' | (?<bare>[^\s<]+) )"#
        );
        let text = without_user(original);
        let text = login.replace_all(&text, |found: &Captures| {
            let key = &found["key"];
            if let Some(quoted) = found.name("double").or(found.name("single")) {
                logins.push(quoted.as_str().into());
                format!("{key}\"\"")
            } else if matches!(&found["bare"], "true" | "false") {
                found[0].into()
            } else {
                logins.push(found["bare"].into());
                key.into()
            }
        });
        Self {
            text: text.into_owned(),
            logins,
        }
    }
}

/// `text` with no name or password in its web addresses.
pub fn without_user(text: &str) -> String {
    regex!(r"(https?://)[^/@\s]+@")
        .replace_all(text, "$1")
        .into()
}

/// The absolute paths that a variable's value or a file of settings names.
pub fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let path = regex!(r#"(?m)(?:^|[\s=:"'>,]|file://|-[IL])(/[^/\s:"'<,][^\s:"'<,]*)"#);
    let found = path.captures_iter(text).filter_map(|found| found.get(1));
    // A whole value may be one path with spaces in it.
    let whole = text.starts_with('/').then_some(text);
    found.map(|path| path.as_str()).chain(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_are_taken_out_and_the_rest_stays() {
        for (original, text) in [
            (
                "//r/:_authToken=L\nfund=false",
                "//r/:_authToken=\nfund=false",
            ),
            (
                "always-auth=true\r\n_auth = L\r\n",
                "always-auth=true\r\n_auth = \r\n",
            ),
            (
                "r = { index = 'i', token = 'L' }",
                "r = { index = 'i', token = \"\" }",
            ),
            ("  npmAuthToken: \"L\"", "  npmAuthToken: \"\""),
            ("<password>L</password>", "<password></password>"),
            ("index-url = https://me:L@r/s", "index-url = https://r/s"),
            ("index-url = https://L@r/s", "index-url = https://r/s"),
        ] {
            let settings = ToolSettings::of(original);
            assert_eq!(settings.text, text);
            assert_eq!(settings.logins, ["L"], "{original}");
        }
    }

    #[test]
    fn paths_are_told_from_addresses() {
        let text = "a='/one' -I/two https://host/x file:///three b=/four:/five";
        assert_eq!(
            Vec::from_iter(paths_in(text)),
            ["/one", "/two", "/three", "/four", "/five"]
        );
    }
}
