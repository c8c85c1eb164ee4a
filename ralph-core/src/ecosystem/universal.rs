//! Conventions that belong to no one language, or to one that has no file of its own yet.

use super::home::Home;
use super::interface::{Ecosystem, JudgePart, Places};
use crate::ids::ProjectPath;
use crate::regex;

const HOME: Home = Home {
    toolchains: &[
        ".tool-versions",
        ".config/mise/config.toml",
        ".local/state/mise",
    ],
    caches: &[".cache/ccache", ".hex/packages"],
    logins: &[".netrc"],
    moved_by: &[
        ("XDG_CACHE_HOME", ".cache"),
        ("XDG_CONFIG_HOME", ".config"),
        ("XDG_DATA_HOME", ".local/share"),
        ("XDG_STATE_HOME", ".local/state"),
    ],
    variables: &[
        // The account and the terminal.
        "PATH",
        "USER",
        "LOGNAME",
        "SHELL",
        "TERM",
        "LANG",
        "LANGUAGE",
        "LC_*",
        "TZ",
        "CI",
        "NO_COLOR",
        "FORCE_COLOR",
        "CLICOLOR*",
        "COLORTERM",
        // Certificates.
        "SSL_CERT_*",
        "*_CA_BUNDLE",
        "GIT_SSL_CAINFO",
        "NIX_SSL_CERT_FILE",
        // Compilers and libraries.
        "CC",
        "CXX",
        "AR",
        "CFLAGS",
        "CXXFLAGS",
        "CPPFLAGS",
        "LDFLAGS",
        "CPATH",
        "LIBRARY_PATH",
        "LD_LIBRARY_PATH",
        "PKG_CONFIG_PATH",
        "CMAKE_*",
        "MAKEFLAGS",
        "SDKROOT",
        "DEVELOPER_DIR",
        // Other toolchains, and their managers.
        "ASDF_*",
        "MISE_*",
        "NIX_*",
    ],
    ..Home::NOTHING
};

pub struct Universal;

impl Ecosystem for Universal {
    fn places(&self) -> Places {
        Places {
            home: HOME,
            installed: &["vendor", "/deps", "Pods"],
            generated: &[".DS_Store"],
            ..Places::default()
        }
    }

    fn is_dependency_file(&self, path: &ProjectPath) -> bool {
        regex!(r"^(.+\.lock|mix\.exs)$").is_match(path.file_name())
    }

    fn judge_part(&self, path: &ProjectPath) -> Option<JudgePart> {
        let test_folder = regex!(
            r"(?x) (^|/) ( (?i: ([^/]*[._-])?tests? | spec | e2e | test[_-]?(utils?|helpers?|data) )
                | [^/]*[a-z.]Tests ) /"
        );
        let test_file = regex!(
            r"(?x) ( [_.](tests?|spec) | [a-z]Tests? | ^(?i: setup[_.-]?tests? | tests?[_.-]?(setup|utils?|helpers?) ) ) \.[a-z]+$
                | \.snap$"
        );
        // These are mostly the tests' data, but some frameworks keep a product's own in them.
        let data_folder =
            regex!(r"(?i)(^|/)(fixtures?|goldens?|snapshots?|expected)/|\.(golden|expected)$");
        let check_script = regex!(
            r"(?ix) (^|/) ( justfile | (run[_-]?tests?|tests?|checks?|lint|verify|ci)\.(ba)?sh )$
                | ^(\.?ci/|(scripts?|tools)/[^/]*(test|check|lint|verify))"
        );
        let is_prose = path.ends_with("README.md") || regex!(r"^spec/.*\.md$").is_match(path);
        if is_prose {
            None
        } else if test_folder.is_match(path) || test_file.is_match(path.file_name()) {
            Some(JudgePart::Tests)
        } else {
            (check_script.is_match(path) || data_folder.is_match(path)).then_some(JudgePart::Check)
        }
    }
}
