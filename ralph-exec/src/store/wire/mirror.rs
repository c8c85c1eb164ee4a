//! Conversions between a wire type and the model's type, written once for both directions.
//!
//! Each macro takes the two types and a list of pairs, the wire's name first. Every pair must be
//! listed, so a new field or variant does not compile until it has a place on the wire.

/// Converts a field, and whatever is inside an `Option`, a `Vec` or a `Box`.
pub trait Convert<T> {
    fn convert(self) -> T;
}

impl<A: Convert<B>, B> Convert<Option<B>> for Option<A> {
    fn convert(self) -> Option<B> {
        self.map(Convert::convert)
    }
}

impl<A: Convert<B>, B> Convert<Vec<B>> for Vec<A> {
    fn convert(self) -> Vec<B> {
        self.into_iter().map(Convert::convert).collect()
    }
}

impl<A: Convert<B>, B> Convert<Box<B>> for Box<A> {
    fn convert(self) -> Box<B> {
        Box::new((*self).convert())
    }
}

/// For types that the wire uses as they are.
macro_rules! unchanged {
    ($($type:ty),* $(,)?) => {$(
        impl Convert<$type> for $type {
            fn convert(self) -> Self {
                self
            }
        }
    )*};
}

unchanged!(bool, u32, u64, usize, f64, String, jiff::Timestamp);

/// For the model's ids and paths, which are strings on the wire.
macro_rules! as_string {
    ($($type:ty),* $(,)?) => {$(
        impl Convert<String> for $type {
            fn convert(self) -> String {
                self.into()
            }
        }

        impl Convert<$type> for String {
            fn convert(self) -> $type {
                self.into()
            }
        }
    )*};
}

as_string!(
    ralph_core::CommitId,
    ralph_core::ProjectPath,
    ralph_core::RepoPath,
    ralph_core::TaskId,
    ralph_core::checklist::Criterion,
    ralph_core::results::TestId,
);

/// For a struct: `Wire = model::Type { wire_field = model_field, .. }`.
macro_rules! mirror_struct {
    ($wire:ident = $model:path { $($wire_field:ident = $model_field:ident),* $(,)? }) => {
        impl $crate::store::wire::mirror::Convert<$model> for $wire {
            fn convert(self) -> $model {
                type Model = $model;
                Model { $($model_field: self.$wire_field.convert()),* }
            }
        }

        impl $crate::store::wire::mirror::Convert<$wire> for $model {
            fn convert(self) -> $wire {
                $wire { $($wire_field: self.$model_field.convert()),* }
            }
        }
    };
}
pub(super) use mirror_struct;

/// For an enum: `Wire = model::Type { WireVariant = ModelVariant { wire_field = model_field } }`.
/// A variant with no fields needs no braces, and the field of a tuple variant is `0`.
macro_rules! mirror_enum {
    ($wire:ident = $model:path {
        $($wire_variant:ident = $model_variant:ident
            $({ $($wire_field:ident = $model_field:tt),* $(,)? })?
        ),* $(,)?
    }) => {
        impl $crate::store::wire::mirror::Convert<$model> for $wire {
            fn convert(self) -> $model {
                type Model = $model;
                match self {$(
                    Self::$wire_variant { $($($wire_field),*)? } => {
                        Model::$model_variant { $($($model_field: $wire_field.convert()),*)? }
                    }
                )*}
            }
        }

        impl $crate::store::wire::mirror::Convert<$wire> for $model {
            fn convert(self) -> $wire {
                match self {$(
                    Self::$model_variant { $($($model_field: $wire_field),*)? } => {
                        $wire::$wire_variant { $($($wire_field: $wire_field.convert()),*)? }
                    }
                )*}
            }
        }
    };
}
pub(super) use mirror_enum;
