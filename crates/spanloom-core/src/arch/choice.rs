//! Which instruction sets this processor has, and which of them is used.
//!
//! That is the best one, unless the environment variable `SPANLOOM_CPU` names another. It is read once in a process.

use once_cell::race::OnceBox;

use super::Cpu;
#[cfg(target_arch = "x86_64")]
use super::{Avx2, Avx512};
use crate::{Result, bad_input};

const VARIABLE: &str = "SPANLOOM_CPU";

impl Cpu {
    /// Every set that this processor has, from the portable one to the best.
    pub fn available() -> Vec<Self> {
        let sets = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Avx512::detect().map(Self::Avx512),
            #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
            Some(Self::Neon),
        ];
        sets.into_iter().flatten().collect()
    }

    /// The set to use. It is an error if the environment asks for one that this processor does not have.
    pub fn chosen() -> Result<Self> {
        static CHOICE: OnceBox<Result<Cpu, String>> = OnceBox::new();
        let choice = CHOICE.get_or_init(|| {
            let wanted = std::env::var_os(VARIABLE).unwrap_or_default();
            Box::new(choose(&wanted.to_string_lossy(), &Self::available()))
        });
        choice.as_ref().copied().map_err(|message| bad_input!("{message}"))
    }

    /// The set to use, for callers that cannot fail. If the environment asks for a wrong one, it is the portable set.
    pub fn detect() -> Self {
        Self::chosen().unwrap_or(Self::PORTABLE)
    }

    /// What `SPANLOOM_CPU` calls this set.
    pub fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(all(target_arch = "aarch64", target_endian = "little", target_feature = "neon"))]
            Self::Neon => "neon",
        }
    }
}

/// The set with the `wanted` name, or the last one if the name is empty. An error is the message for the user.
fn choose(wanted: &str, available: &[Cpu]) -> Result<Cpu, String> {
    let is_wanted = |cpu: &Cpu| wanted.is_empty() || cpu.name() == wanted;
    available.iter().copied().rfind(is_wanted).ok_or_else(|| {
        let names: Vec<_> = available.iter().map(|cpu| cpu.name()).collect();
        format!("{VARIABLE} is {wanted:?}, but the choices on this processor are: {}; or unset it", names.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_is_chosen_by_its_name_and_the_best_by_none() {
        let available = Cpu::available();
        for cpu in &available {
            assert_eq!(choose(cpu.name(), &available).unwrap().name(), cpu.name());
        }
        assert_eq!(choose("", &available).unwrap().name(), available.last().unwrap().name());
    }

    #[test]
    fn a_set_that_is_unknown_or_absent_is_refused_with_the_choices() {
        for wanted in ["avx2", "fastest"] {
            let message = choose(wanted, &[Cpu::PORTABLE]).unwrap_err();
            assert!(message.contains(wanted) && message.contains("are: portable;"), "{message}");
        }
    }
}
