//! Taking the keys that define checks from one version of a manifest, and the rest from another.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

/// What becomes of a manifest that is given another version's checks.
#[derive(Debug, PartialEq, Eq)]
pub enum Graft {
    /// Both define the same checks.
    Unchanged,
    /// Its new text.
    Text(String),
}

/// `None` if either version cannot be read. `pointers` say where the keys are, as in JSON.
pub fn with_check_keys(name: &str, product: &str, judge: &str, pointers: &[&str]) -> Option<Graft> {
    let product = product.trim_start_matches('\u{feff}');
    let judge = judge.trim_start_matches('\u{feff}');
    if name.ends_with(".json") {
        graft_json(product, judge, pointers)
    } else {
        graft_toml(product, judge, pointers)
    }
}

/// Values stay as they are written, since npm minds the order of the keys within some.
fn graft_json(product: &str, judge: &str, pointers: &[&str]) -> Option<Graft> {
    type Keys = BTreeMap<String, Box<RawValue>>;
    let mut keys: Keys = serde_json::from_str(product).ok()?;
    let mut judges_keys: Keys = serde_json::from_str(judge).ok()?;
    let value = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).ok();

    let mut is_changed = false;
    for key in pointers
        .iter()
        .map(|pointer| pointer.trim_start_matches('/'))
    {
        let own = keys.remove(key);
        let mut wanted = judges_keys.remove(key);
        if key == "scripts"
            && let Some(own) = &own
        {
            wanted = Some(with_new_scripts(wanted.as_deref(), own)?);
        }
        is_changed |= own.as_deref().map(value) != wanted.as_deref().map(value);
        keys.extend(wanted.map(|wanted| (key.to_owned(), wanted)));
    }
    if !is_changed {
        return Some(Graft::Unchanged);
    }
    serde_json::to_string_pretty(&keys).ok().map(Graft::Text)
}

/// A script that the judge does not have is no check, unless npm runs it around one of the judge's.
fn with_new_scripts(judges: Option<&RawValue>, own: &RawValue) -> Option<Box<RawValue>> {
    type Scripts = BTreeMap<String, Value>;
    let judges: Scripts = serde_json::from_str(judges.map_or("{}", RawValue::get)).ok()?;
    let mut scripts: Scripts = serde_json::from_str(own.get()).ok()?;
    scripts.retain(|name, _| {
        let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
        !hooked.is_some_and(|hooked| judges.contains_key(hooked))
    });
    scripts.extend(judges);
    serde_json::value::to_raw_value(&scripts).ok()
}

fn graft_toml(product: &str, judge: &str, pointers: &[&str]) -> Option<Graft> {
    let mut manifest: toml::Table = product.parse().ok()?;
    let mut judges_manifest: toml::Table = judge.parse().ok()?;
    let mut is_changed = false;
    for pointer in pointers {
        let keys: Vec<&str> = pointer.split('/').skip(1).collect();
        let wanted = take(&mut judges_manifest, &keys);
        is_changed |= take(&mut manifest, &keys) != wanted;
        if let Some(wanted) = wanted {
            insert(&mut manifest, &keys, wanted)?;
        }
    }
    if !is_changed {
        return Some(Graft::Unchanged);
    }
    toml::to_string(&manifest).ok().map(Graft::Text)
}

fn take(mut table: &mut toml::Table, keys: &[&str]) -> Option<toml::Value> {
    let (last, parents) = keys.split_last()?;
    for key in parents {
        table = table.get_mut(*key)?.as_table_mut()?;
    }
    table.remove(*last)
}

fn insert(mut table: &mut toml::Table, keys: &[&str], value: toml::Value) -> Option<()> {
    let (last, parents) = keys.split_last()?;
    for key in parents {
        table = table
            .entry(*key)
            .or_insert(toml::Table::new().into())
            .as_table_mut()?;
    }
    table.insert((*last).into(), value);
    Some(())
}
