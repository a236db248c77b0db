//! What a run looks for beyond faults, and in which kernels.

use crate::{Pattern, read, variable};
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    pub memory: bool,
    pub race: bool,
    pub wait: bool,
    pub uninit: bool,
    pub leak: bool,
}

impl Checks {
    /// Those of this process. A wrong variable counts as none here, since the devices then refuse to start.
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Checks> =
            LazyLock::new(|| read(variable::CHECK, str::parse).ok().flatten().unwrap_or_default());
        *CHOSEN
    }

    /// Whether one of them has to see each instruction.
    pub fn observe(self) -> bool {
        self.race || self.wait || self.uninit
    }
}

impl FromStr for Checks {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut checks = Self::default();
        for name in text.split(',').map(str::trim) {
            match name {
                "memory" => checks.memory = true,
                "race" => checks.race = true,
                "wait" => checks.wait = true,
                "uninit" => checks.uninit = true,
                "leak" => checks.leak = true,
                "all" => checks = Self { memory: true, race: true, wait: true, uninit: true, leak: true },
                _ => return Err(format!("{name:?} is no check; they are memory, race, wait, uninit and leak, or all")),
            }
        }
        Ok(checks)
    }
}

pub fn parse_kernels(text: &str) -> Result<Vec<Pattern>, String> {
    text.split(',').map(str::parse).collect()
}

pub fn parse_timeout(text: &str) -> Result<Duration, String> {
    let time = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or_else(|| "expected a number of seconds above 0, such as 2.5".to_owned())
}

pub fn parse_seed(text: &str) -> Result<u64, String> {
    text.trim().parse().map_err(|_| format!("expected a number from 0 to {}", u64::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_are_a_list_of_names() {
        assert_eq!("leak, race".parse(), Ok(Checks { leak: true, race: true, ..Checks::default() }));
        assert_eq!("all".parse::<Checks>(), "memory,race,wait,uninit,leak".parse());
        assert!("race,".parse::<Checks>().is_err());
        assert!("races".parse::<Checks>().unwrap_err().contains("\"races\" is no check"));
    }

    #[test]
    fn a_time_limit_is_a_positive_number() {
        assert_eq!(parse_timeout(" 0.25"), Ok(Duration::from_millis(250)));
        for text in ["0", "-1", "nan", "inf", "1e300", "2s"] {
            assert!(parse_timeout(text).is_err(), "{text}");
        }
    }
}
