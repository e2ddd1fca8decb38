//! Enums whose variants have names, for flags and keyword arguments.

/// Defines a public enum with `FromStr` and `Display`. Parsing ignores ASCII case, and its error lists the names.
///
/// The string after the enum's name is what that error calls a value. One variant must be marked `#[default]`.
///
/// ```text
/// choice! {
///     /// An end of a row.
///     Side, "side" {
///         #[default]
///         Right = "right",
///         Left = "left",
///     }
/// }
/// ```
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $text:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* $variant),+ }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                match name {
                    $(_ if name.eq_ignore_ascii_case($text) => Ok(Self::$variant),)+
                    _ => Err($crate::bad_input!("unknown {} {name:?}; use one of {:?}", $what, [$($text),+])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(match self { $(Self::$variant => $text),+ })
            }
        }
    };
}
pub(crate) use choice;
