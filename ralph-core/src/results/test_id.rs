//! The name under which a test is reported.

use crate::ids::{ProjectPath, string_newtype};
use crate::regex;

/// Joins a test's file, suites and name.
const SEPARATOR: &str = " › ";

string_newtype! {
    /// A test's file, suites and name. What follows the last `›`, or all of it if there is none,
    /// is what its runner takes to run that test.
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

    /// Its file, suites and name, outermost first.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &str> {
        without_number(&self.0).split(SEPARATOR)
    }

    /// The name that its runner takes.
    pub(crate) fn name(&self) -> &str {
        last_part(without_number(&self.0), SEPARATOR)
    }

    /// Its own name as its source spells it: no suites, modules, parameters or subtests.
    pub(crate) fn own_name(&self) -> &str {
        // A documentation test is named after its item, which may be renamed. So all count as one.
        if self.is_doc_test() {
            return "a documentation test";
        }
        let name = self.name();
        if let Some((_file, rest)) = name.split_once(".py::") {
            return last_part(rest.split_once('[').map_or(rest, |(name, _)| name), "::");
        }
        if let Some((function, _parameters)) = name.split_once(['[', '/'])
            && function.to_lowercase().starts_with("test")
            && !function.contains(' ')
        {
            return function;
        }
        if let Some(found) = regex!(r"^[\w:\\]+(?:#|::)(test\w*)( with data set |$)").captures(name)
        {
            return found.get(1).map_or(name, |method| method.as_str());
        }
        if name.contains(' ') {
            return name;
        }
        last_part(name, "::")
    }

    /// The file of tests that holds it, where its runner says. pytest names an example in a
    /// docstring with dots, and the file of that is the product's.
    pub fn file(&self) -> Option<ProjectPath> {
        let file = regex!(
            r"^(?:(\S+\.py)::test[\w]*(?:$|\[)|(\S+\.py)::\w+::|(\S+\.(?:[cm]?[jt]sx?|rb)) › )"
        );
        let found = file.captures(&self.0)?;
        found
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map(|path| path.as_str().into())
    }

    /// Whether an agent may mean this test by `name`: its id, its own name behind any path, or a
    /// file or suite that holds it.
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        let name = name.trim().trim_start_matches("./");
        let own_name = self.own_name();
        let is_boundary = |c: char| " :>›./#".contains(c);
        let ends_in_own_name = name
            .strip_suffix(own_name)
            .is_some_and(|path| path.is_empty() || path.ends_with(is_boundary));
        let mut parts = self.parts().flat_map(|part| part.split("::").chain([part]));
        !name.is_empty() && (self.0 == name || ends_in_own_name || parts.any(|part| part == name))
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
