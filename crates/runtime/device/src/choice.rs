//! Which devices a program sees, and which of its code each one runs.

use rukh_isa::InstructionSet;
use rukh_object::Target;
use rukh_settings::{DEFAULT_PROCESSOR, MODELS, Model};
use std::cmp::Reverse;
use std::sync::LazyLock;

/// Where a program has code for several, these come first: more clients accept them than any other.
const PREFERRED: [&str; 3] = ["gfx90a", "gfx906", "gfx900"];
pub const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// How many of the binaries have code for a device.
fn coverage(binaries: &[Vec<Target>], device: &Target) -> usize {
    binaries.iter().filter(|targets| targets.iter().any(|code| code.runs_on(device))).count()
}

/// A processor that no card was sold with, such as gfx940, stands for the first of its instruction set.
fn sold_as(code: &Target) -> Target {
    let is_sold = code.is_generic() || Model::find(&code.processor).is_some();
    InstructionSet::of(&code.processor)
        .filter(|_| !is_sold)
        .map_or_else(|| code.clone(), |set| Target::plain(set.name()))
}

/// The model that most binaries have code for. Among equals, a preferred one, or else the largest of the newest family.
pub(crate) fn default_model(binaries: &[Vec<Target>]) -> &'static Model {
    let binaries: &Vec<Vec<_>> = &binaries.iter().map(|targets| targets.iter().map(sold_as).collect()).collect();
    let merit = |model: &&Model| {
        let target = Target::plain(model.processor);
        let covered = coverage(binaries, &target);
        let candidates = if covered > 0 { &PREFERRED[..] } else { &[DEFAULT_PROCESSOR] };
        let preference = candidates.iter().rev().position(|&name| name == model.processor);
        Reverse((covered, preference, target.version().map(|[major, minor, _]| (major, minor)), model.compute_units))
    };
    MODELS.iter().min_by_key(merit).unwrap_or(&MODELS[0])
}

/// The processor that the variables present a node of the kernel driver's topology as.
pub fn overridden(node: u32) -> Result<Option<Target>, String> {
    let own = rukh_settings::read(&format!("{OVERRIDE}_{node}"), Target::parse_version)?;
    own.map_or_else(|| rukh_settings::read(OVERRIDE, Target::parse_version), |own| Ok(Some(own)))
}

/// An empty one hides all devices.
pub fn list_for_hip() -> Option<String> {
    ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"].into_iter().find_map(|name| std::env::var(name).ok())
}

/// Keeps the devices that a list names, in its order. An entry is an index, or `GPU-` and enough of a UUID to tell the
/// device from the others. As in ROCm, the list ends at its first bad entry.
pub fn visible<T: Clone>(devices: Vec<T>, list: Option<&str>, uuid: impl Fn(&T) -> Option<String>) -> Vec<T> {
    let Some(list) = list else { return devices };
    let list = list.to_lowercase();
    let find = |entry: &str| {
        let Some(start) = entry.strip_prefix("gpu-").filter(|start| !start.is_empty()) else {
            return entry.parse().ok().filter(|&index: &usize| index < devices.len());
        };
        let mut fitting = (0..devices.len()).filter(|&at| uuid(&devices[at]).is_some_and(|it| it.starts_with(start)));
        fitting.next().filter(|_| fitting.next().is_none())
    };
    let mut indices = Vec::new();
    for index in list.split(',').map(str::trim).map_while(find) {
        if !indices.contains(&index) {
            indices.push(index);
        }
    }
    indices.into_iter().map(|index| devices[index].clone()).collect()
}

/// The best code for a device by ROCm's rule: its own before generic, and with xnack off where there is a choice.
pub(crate) fn best_match(held: &[Target], device: &Target) -> Option<usize> {
    let fitting = (0..held.len()).filter(|&at| held[at].runs_on(device));
    fitting.min_by_key(|&at| (held[at].is_generic(), held[at].xnack == Some(true), held[at].sramecc == Some(false)))
}

/// Another processor with the same instructions, for which more of the binaries have code.
pub(crate) fn better_sibling(binaries: &[Vec<Target>], device: &Target) -> Option<Target> {
    let set = InstructionSet::of(&device.processor)?;
    let held =
        binaries.iter().flatten().filter(|code| !code.is_generic() && InstructionSet::of(&code.processor) == Some(set));
    let best = held
        .map(|code| Target::plain(&code.processor))
        .min_by_key(|sibling| (Reverse(coverage(binaries, sibling)), sibling.version()))?;
    (coverage(binaries, &best) > coverage(binaries, device)).then_some(best)
}

/// The device's features as it reports them: what the code needs, or else the card's usual settings.
pub(crate) fn with_features(device: &Target, code: Option<&Target>) -> Target {
    let has_sramecc = matches!(device.version(), Some([9, 0, 6 | 8 | 10] | [9, 4 | 5, _]));
    let has_xnack = matches!(device.version(), Some([8, 0, 1] | [9, ..] | [10, 1, _]));
    Target {
        processor: device.processor.clone(),
        sramecc: has_sramecc.then(|| code.and_then(|code| code.sramecc).unwrap_or(true)),
        xnack: has_xnack.then(|| code.and_then(|code| code.xnack).unwrap_or_else(wants_xnack)),
    }
}

/// Whether the user has asked that kernels can fault pages in, and so reach all of the program's memory.
pub(crate) fn wants_xnack() -> bool {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| std::env::var_os("HSA_XNACK").is_some_and(|it| it == "1"));
    *IS_WANTED
}

#[cfg(test)]
mod tests {
    use super::*;

    fn binaries(lists: &[&str]) -> Vec<Vec<Target>> {
        lists.iter().map(|list| list.split(' ').map(|id| Target::parse(id).unwrap()).collect()).collect()
    }

    #[test]
    fn the_default_is_a_target_that_all_binaries_share() {
        let chosen = |lists| default_model(&binaries(lists)).processor;
        assert_eq!(chosen(&[]), "gfx90a");
        assert_eq!(chosen(&["gfx1250"]), "gfx90a");
        assert_eq!(chosen(&["gfx900 gfx906 gfx908 gfx90a:xnack- gfx1030"]), "gfx90a");
        assert_eq!(chosen(&["gfx900 gfx906 gfx1030", "gfx900 gfx1030"]), "gfx900");
        assert_eq!(chosen(&["gfx803 gfx908 gfx1010 gfx1031"]), "gfx1031");
        assert_eq!(chosen(&["gfx10-3-generic"]), "gfx1030");
        assert_eq!(chosen(&["gfx803 gfx1250"]), "gfx803");
        assert_eq!(chosen(&["gfx701 gfx942 gfx11-generic"]), "gfx1151");
        assert_eq!(chosen(&["gfx940"]), "gfx942");
    }

    #[test]
    fn own_code_comes_before_generic_code() {
        let held = &binaries(&["gfx9-generic gfx906:xnack+ gfx906:xnack-"])[0];
        let best = |device| best_match(held, &Target::parse(device).unwrap());
        assert_eq!(
            [best("gfx906"), best("gfx906:xnack+"), best("gfx902"), best("gfx908")],
            [Some(2), Some(1), Some(0), None]
        );
    }

    #[test]
    fn a_sibling_has_the_same_instructions() {
        let sibling =
            |lists, device| better_sibling(&binaries(lists), &Target::plain(device)).map(|target| target.processor);
        assert_eq!(sibling(&["gfx900 gfx1032 gfx1030"], "gfx1031").as_deref(), Some("gfx1030"));
        assert_eq!(sibling(&["gfx900"], "gfx90c").as_deref(), Some("gfx900"));
        assert_eq!(sibling(&["gfx1030 gfx1031"], "gfx1031"), None);
        assert_eq!(sibling(&["gfx900"], "gfx906"), None);
    }

    #[test]
    fn a_list_of_visible_devices_ends_at_its_first_bad_entry() {
        let seen = |list| {
            visible(vec!['a', 'b', 'c'], list, |name| Some(format!("7{name}00"))).into_iter().collect::<String>()
        };
        assert_eq!([None, Some("2, 0"), Some("1,1,7,0"), Some("-1"), Some("")].map(seen), ["abc", "ca", "b", "", ""]);
        assert_eq!(
            [Some("GPU-7c00,0"), Some("gpu-7B"), Some("0,GPU-7,1"), Some("GPU-")].map(seen),
            ["ca", "b", "a", ""]
        );
    }
}
