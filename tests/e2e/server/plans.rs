//! Plans, as the planner's schema has them.

use serde_json::{Value, json};

pub fn task(id: &str, name: &str, needs: &[&str]) -> Value {
    json!({
        "id": id,
        "title": format!("Build {name}"),
        "summary": format!("Add the function {name}."),
        "kind": "behaviour",
        "needs": needs,
        "covers": ["R1"],
        "files": [format!("src/{name}.sh")],
        "interfaces": [format!("{name}()")],
        "acceptance": [format!("It prints {name}.")],
        "out_of_scope": [],
        "verify": format!("sh tests/{name}.sh"),
    })
}

pub fn plan(tasks: Vec<Value>) -> Value {
    json!({
        "title": "Fruit",
        "goal": "Sell fruit.",
        "requirements": [{"id": "R1", "text": "Each fruit can be named."}],
        "design": {"data_model": [], "interfaces": [], "decisions": [], "risks": []},
        "setup": "",
        "services": [],
        "non_goals": ["Vegetables"],
        "questions": [],
        "architecture": ["One function a file."],
        "checks": ["sh test.sh"],
        "tasks": tasks,
    })
}

pub fn fruit() -> Value {
    plan(vec![task("T1", "apple", &[]), task("T2", "pear", &["T1"])])
}
