//! Lines in the released format. The recorded runs in `tests/released` hold every other kind.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::event::Line;
use super::mirror::Convert;
use super::order::Order;
use crate::model;

/// `text`, read into the model and written again.
fn rewritten<Wire, Model>(text: &str) -> String
where
    Wire: Serialize + DeserializeOwned + Convert<Model>,
    Model: Convert<Wire>,
{
    let model: Model = serde_json::from_str::<Wire>(text).unwrap().convert();
    serde_json::to_string(&model.convert()).unwrap()
}

#[test]
fn an_event_is_written_as_it_was_read() {
    for event in [
        r#""event":"stopping","end":{"name":"stopped","reason":"r"}"#,
        r#""event":"stopping","end":{"name":"failed","reason":"r"}"#,
        r#""event":"reviewed","findings":8,"left":["a ninth"]"#,
        concat!(
            r#""event":"finished","job":3,"usage":{"tokens":5,"cost":null,"partial":true},"#,
            r#""served":false,"cut_short":true"#
        ),
        concat!(
            r#""event":"moved","task":"T1","stage":{"name":"landed","landing":{"commit":"c","#,
            r#""evidence":"refactor","word":"person","tests":["t"],"changed":["c"],"#,
            r#""removed":["r"],"put_back":["p"],"flaky":["f"]}}"#
        ),
        concat!(
            r#""event":"added","task":{"id":"R1","identity":{"label":null,"title":"t","place":0},"#,
            r#""kind":"chore","needs":["a"],"after":["b"],"files":["f"],"verify":["v"],"#,
            r#""manual_steps":["m"],"boxes":2,"standing":"removed","#,
            r#""origin":{"name":"review","title":"t","detail":"d","kind":"chore"}},"before":null"#
        ),
    ] {
        let text = format!(r#"{{"v":1,"seq":1,"at":"2027-01-01T00:00:00Z",{event}}}"#);
        let mut line: Line = serde_json::from_str(&text).unwrap();
        let event: model::Event = line.event.convert();
        line.event = event.convert();
        assert_eq!(serde_json::to_string(&line).unwrap(), text);
    }
}

#[test]
fn an_order_is_written_as_it_was_read() {
    for text in [
        r#"{"order":"pause"}"#,
        r#"{"order":"resume"}"#,
        r#"{"order":"stop"}"#,
        r#"{"order":"retry","task":"T1"}"#,
        r#"{"order":"skip","task":"T1"}"#,
        r#"{"order":"take","task":"T1"}"#,
        r#"{"order":"tell","task":"T1","text":"Be brief"}"#,
        concat!(
            r#"{"order":"hand_back","task":"T1","draft":{"base":"b","frozen":"f","head":"h","#,
            r#""basis":{"name":"kind","kind":"coverage","word":"person"}}}"#
        ),
    ] {
        assert_eq!(rewritten::<Order, model::Order>(text), text);
    }
}
