//! Finding the places in a file where a fault can be put.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use similar::{DiffTag, TextDiff};
use tree_sitter::{Language, Node, Parser};

use crate::ecosystem::InlineTests;
use crate::ids::ProjectPath;
use crate::text::{head, one_line};

/// After this, the diff of a file settles for more changed lines than there are.
const DIFF_TIME: Duration = Duration::from_secs(1);
const MAX_SHOWN_BYTES: usize = 80;

/// One fault in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mutant {
    /// The file.
    pub path: ProjectPath,
    /// The line, from 1.
    pub line: usize,
    /// The bytes to replace.
    pub range: Range<usize>,
    /// What replaces them.
    pub replacement: String,
}

impl Mutant {
    /// `source` with the fault in it.
    pub fn apply(&self, source: &str) -> String {
        let mut text = source.to_owned();
        text.replace_range(self.range.clone(), &self.replacement);
        text
    }

    /// As `src/a.rs:7: "<" became ">="`.
    pub fn describe(&self, source: &str) -> String {
        let shown = |code: &str| head(&one_line(code), MAX_SHOWN_BYTES);
        let (old, new) = (shown(&source[self.range.clone()]), shown(&self.replacement));
        format!("{}:{}: `{old}` became `{new}`", self.path, self.line)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Grammar {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
}

impl Grammar {
    fn of(path: &ProjectPath) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "rs" => Self::Rust,
            "py" => Self::Python,
            "js" | "cjs" | "mjs" | "jsx" => Self::JavaScript,
            "ts" | "cts" | "mts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            _ => return None,
        })
    }

    fn language(self) -> Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE.into(),
            Self::Python => tree_sitter_python::LANGUAGE.into(),
            Self::JavaScript => tree_sitter_javascript::LANGUAGE.into(),
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX.into(),
            Self::Go => tree_sitter_go::LANGUAGE.into(),
            Self::Java => tree_sitter_java::LANGUAGE.into(),
        }
    }

    fn negated(self, condition: &str) -> String {
        match self {
            Self::Python => format!("not ({condition})"),
            Self::Rust | Self::Go => format!("!({condition})"),
            // Here the condition comes with its parentheses, and must keep them.
            Self::JavaScript | Self::TypeScript | Self::Tsx | Self::Java => {
                format!("(!{condition})")
            }
        }
    }

    fn empty_statement(self) -> &'static str {
        if self == Self::Python { "pass" } else { "{}" }
    }
}

/// Every mutant of the lines that `new` has and `old` lacks, in order. There are none in a language
/// for which no grammar is at hand.
pub fn mutants_of(path: &ProjectPath, old: &str, new: &str) -> Vec<Mutant> {
    let Some(grammar) = Grammar::of(path) else {
        return vec![];
    };
    let mut parser = Parser::new();
    parser
        .set_language(&grammar.language())
        .expect("the grammars fit this version of the parser");
    let Some(tree) = parser.parse(new, None) else {
        return vec![];
    };
    let changed_rows = changed_rows(old, new);
    let inline_tests = (grammar == Grammar::Rust)
        .then(|| InlineTests::of(new))
        .flatten();

    let mut mutants = vec![];
    let mut unvisited = vec![tree.root_node()];
    while let Some(node) = unvisited.pop() {
        if inline_tests
            .as_ref()
            .is_some_and(|tests| tests.holds(&node.byte_range()))
        {
            continue;
        }
        for (target, replacement) in faults_in(node, new, grammar) {
            let row = target.start_position().row;
            if changed_rows.contains(&row) {
                mutants.push(Mutant {
                    path: path.clone(),
                    line: row + 1,
                    range: target.byte_range(),
                    replacement,
                });
            }
        }
        unvisited.extend(node.named_children(&mut node.walk()));
    }
    mutants.sort_by_key(|mutant| (mutant.range.start, mutant.range.end));
    mutants
}

fn changed_rows(old: &str, new: &str) -> BTreeSet<usize> {
    let diff = TextDiff::configure()
        .timeout(DIFF_TIME)
        .diff_lines(old, new);
    let changes = diff
        .ops()
        .iter()
        .filter(|change| change.tag() != DiffTag::Equal);
    changes.flat_map(|change| change.new_range()).collect()
}

/// The nodes at or just under `node` that can be made wrong, each with its replacement. The
/// grammars agree on most names.
fn faults_in<'t>(node: Node<'t>, source: &str, grammar: Grammar) -> Vec<(Node<'t>, String)> {
    let text = |node: Node| &source[node.byte_range()];
    let fault = match node.kind() {
        "binary_expression"
        | "binary_operator"
        | "boolean_operator"
        | "comparison_operator"
        | "compound_assignment_expr"
        | "augmented_assignment"
        | "augmented_assignment_expression"
        | "assignment_expression"
        | "assignment_statement" => {
            let mut cursor = node.walk();
            let operators = node.children(&mut cursor).filter(|child| !child.is_named());
            let faults = operators
                .filter_map(|operator| Some((operator, opposite(operator.kind())?.to_owned())));
            return faults.collect();
        }
        "true" | "false" | "boolean_literal" => {
            opposite(text(node)).map(|other| (node, other.to_owned()))
        }
        "integer_literal" | "integer" | "number" | "int_literal" | "decimal_integer_literal" => {
            let number = text(node).parse::<u32>().ok();
            number.map(|number| (node, (u64::from(number) + 1).to_string()))
        }
        "if_statement" | "if_expression" | "elif_clause" => {
            let condition = node.child_by_field_name("condition");
            let condition = condition.filter(|condition| !condition.kind().starts_with("let_"));
            condition.map(|condition| (condition, grammar.negated(text(condition))))
        }
        "expression_statement" => {
            let is_call = |inner: Node| {
                matches!(
                    inner.kind(),
                    "call" | "call_expression" | "method_invocation"
                )
            };
            node.named_child(0)
                .is_some_and(is_call)
                .then(|| (node, grammar.empty_statement().to_owned()))
        }
        _ => None,
    };
    Vec::from_iter(fault)
}

fn opposite(token: &str) -> Option<&'static str> {
    const PAIRS: [(&str, &str); 13] = [
        ("==", "!="),
        ("===", "!=="),
        ("<", "<="),
        (">", ">="),
        ("+", "-"),
        ("*", "/"),
        ("+=", "-="),
        ("&&", "||"),
        ("and", "or"),
        ("is", "is not"),
        ("in", "not in"),
        ("true", "false"),
        ("True", "False"),
    ];
    PAIRS.into_iter().find_map(|(one, other)| match token {
        _ if token == one => Some(other),
        _ if token == other => Some(one),
        _ => None,
    })
}
