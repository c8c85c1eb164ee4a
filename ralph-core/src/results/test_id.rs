//! The name under which a test is reported.

use crate::ids::string_newtype;

/// Joins a test's file, suites and name.
const SEPARATOR: &str = " › ";

string_newtype! {
    /// A test's file, suites and name, as its runner reports them.
    TestId
}

impl TestId {
    pub(super) fn from_parts<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        Self(parts.join(SEPARATOR))
    }

    /// The id of the `nth` test, from 1, among several that a runner reports under this one.
    pub(super) fn numbered(&self, nth: usize) -> Self {
        if nth == 1 {
            self.clone()
        } else {
            Self(format!("{self} #{nth}"))
        }
    }

    /// Its own name as its source spells it: no suites, modules, parameters or subtests.
    pub(crate) fn own_name(&self) -> &str {
        // A documentation test is named after its item, which may be renamed. So all count as one.
        if self.is_doc_test() {
            return "a documentation test";
        }
        let name = without_number(last_part(&self.0, SEPARATOR));
        if let Some((function, _parameters)) = name.split_once(['[', '/'])
            && function.to_lowercase().starts_with("test")
            && !function.contains(' ')
        {
            return function;
        }
        if name.contains(' ') {
            return name;
        }
        last_part(name, "::")
    }

    pub(crate) fn is_doc_test(&self) -> bool {
        self.0.starts_with("Doc-tests ")
    }
}

fn last_part<'a>(text: &'a str, separator: &str) -> &'a str {
    text.rsplit_once(separator).map_or(text, |(_, last)| last)
}

fn without_number(name: &str) -> &str {
    match name.rsplit_once(" #") {
        Some((name, number)) if number.parse::<u32>().is_ok() => name,
        _ => name,
    }
}
