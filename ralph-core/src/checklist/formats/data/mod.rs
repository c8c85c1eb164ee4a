//! Task files in JSON and YAML: `prd.json`, ralphy's `tasks`, Task Master's `tasks.json` and their kin.

mod done;
mod entry;
mod json;
mod lists;
mod node;
mod yaml;

pub use lists::read_data;
