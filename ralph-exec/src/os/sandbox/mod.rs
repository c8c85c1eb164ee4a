//! Confining code that an agent wrote. Everything here lists what is allowed: what is not listed
//! is not there.

mod bubblewrap;
mod confinement;
mod defaults;
pub mod home;
mod seatbelt;
pub mod tool_settings;
mod toolchains;
mod variables;
mod view;
mod walls;

pub use confinement::Confinement;
pub use defaults::{SandboxSettings, for_this_machine, named_outside_home};
pub use variables::{matches_any, own_variables};
pub use view::Access;
pub use walls::{is_about_a_missing_file, variable_wall, walls_in, withheld_variables};
