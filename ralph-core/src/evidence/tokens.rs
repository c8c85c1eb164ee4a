//! Source code with its formatting taken out.

use crate::regex;

/// The languages whose tests can be compared token by token.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Python,
    /// JavaScript, TypeScript, Go, Java and their kin.
    Braces,
}

impl Syntax {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "py" => Some(Self::Python),
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "go" | "java" | "kt"
            | "cs" | "swift" => Some(Self::Braces),
            _ => None,
        }
    }

    /// What is left without spacing, comments, semicolons, trailing commas and the choice of
    /// quotes.
    pub fn tokens(self, source: &str) -> Vec<String> {
        let pattern = match self {
            Self::Python => regex!(
                r#"(?s)(#[^\n]*|\\\r?\n)|""".*?"""|'''.*?'''|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S"#
            ),
            Self::Braces => regex!(
                r#"(?s)((?:^|\s)//[^\n]*|/\*.*?\*/)|`(?:\\.|[^`\\])*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\w+|\S"#
            ),
        };
        let mut tokens: Vec<String> = vec![];
        // For each open bracket, whether a comma before its end could be what makes it a tuple.
        let mut open: Vec<bool> = vec![];
        let (mut indents, mut end) = (Vec::<usize>::new(), 0);
        for found in pattern.captures_iter(source) {
            let token = found.get_match();
            let gap = &source[std::mem::replace(&mut end, token.end())..token.start()];
            if found.get(1).is_some() {
                continue;
            }
            if self == Self::Python && open.is_empty() && (gap.contains('\n') || tokens.is_empty())
            {
                let indent = gap.rsplit('\n').next().unwrap_or_default().len();
                indents.retain(|outer| *outer < indent);
                tokens.push(format!("\n{}", indents.len()));
                indents.push(indent);
            }
            let after_comma = tokens.last().is_some_and(|last| last == ",");
            if let Some(lone) = open
                .last_mut()
                .filter(|_| after_comma && token.as_str() != ")")
            {
                *lone = false;
            }
            match token.as_str() {
                ";" => continue,
                // Prettier drops the quotes of a key, and gives the parameter of an arrow function
                // brackets.
                ":" if self == Self::Braces => tokens
                    .last_mut()
                    .into_iter()
                    .for_each(|key| *key = key.trim_start_matches('"').into()),
                ">" if matches!(&tokens[..], [.., open, _, close, equals] if open == "(" && close == ")" && equals == "=") =>
                {
                    tokens.remove(tokens.len() - 2);
                    tokens.remove(tokens.len() - 3);
                }
                "(" | "[" | "{" => {
                    let is_call = gap.is_empty()
                        && tokens.last().is_some_and(|last| {
                            last.ends_with(|c: char| c.is_alphanumeric() || "_)]".contains(c))
                        });
                    open.push(self == Self::Python && token.as_str() == "(" && !is_call);
                }
                ")" | "]" | "}" if open.pop() != Some(true) && after_comma => drop(tokens.pop()),
                _ => {}
            }
            tokens.push(unquoted(token.as_str()));
        }
        tokens
    }

    /// Splits `source` into its tests, each with its decorators, and everything else.
    pub fn split_tests(self, source: &str) -> (Vec<TestBlock>, String) {
        let start = regex!(
            r#"^\s*(?:(?:async )?def (test\w*)|func (Test\w*)|(?:it|test)(?:\.\w+)*\(\s*(?:['"`](.*?)['"`])?)"#
        );
        let indent = |line: &str| line.len() - line.trim_start().len();
        let (mut tests, mut rest) = (vec![], Vec::<&str>::new());
        let mut lines = source.split_inclusive('\n').peekable();
        while let Some(line) = lines.next() {
            let Some(found) = start.captures(line) else {
                rest.push(line);
                continue;
            };
            let decorators = rest
                .iter()
                .rev()
                .take_while(|above| above.trim_start().starts_with('@'))
                .count();
            let mut text = rest.split_off(rest.len() - decorators).concat() + line;
            let closes = |next: &str| {
                indent(next) == indent(line) && next.trim_start().starts_with([')', '}', ']'])
            };
            while let Some(next) = lines.next_if(|next| {
                next.trim().is_empty() || indent(next) > indent(line) || closes(next)
            }) {
                text += next;
            }
            let name = found
                .iter()
                .skip(1)
                .flatten()
                .next()
                .map_or("", |name| name.as_str());
            tests.push(TestBlock {
                name: name.into(),
                tokens: self.tokens(&text),
            });
        }
        (tests, rest.concat())
    }
}

/// One test, or one item of a test module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TestBlock {
    /// Empty for what is not a test function.
    pub name: String,
    pub tokens: Vec<String>,
}

impl TestBlock {
    /// Its tokens without any name: what stays when it, or what it tests, is renamed.
    pub fn shape(&self) -> Vec<&str> {
        let is_name = |token: &str| {
            token.starts_with(|c: char| c.is_alphabetic() || c == '_')
                || token.get(1..) == Some(&self.name)
        };
        self.tokens
            .iter()
            .map(|token| if is_name(token) { "" } else { token })
            .collect()
    }
}

fn unquoted(token: &str) -> String {
    match token.as_bytes() {
        [b'"' | b'\'', .., b'"' | b'\''] => {
            format!(
                "\"{}",
                token[1..token.len() - 1]
                    .replace("\\'", "'")
                    .replace("\\\"", "\"")
            )
        }
        _ => token.into(),
    }
}
