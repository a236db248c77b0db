//! What is wrong with the machine, whatever the program.

use super::{Diagnosis, Severity::*, list};
use crate::hardware::{Card, Hardware, Obstacle};
use rukh_report::terminal::size;

pub const VISIBLE: &str = "HIP_VISIBLE_DEVICES";

pub fn of_machine(hardware: &Hardware, has_program: bool) -> Vec<Diagnosis> {
    let mut found: Vec<_> = hardware.obstacles.iter().map(obstacle).collect();
    if hardware.cards.is_empty() && found.is_empty() {
        let severity = if has_program { Error } else { Note };
        let message = "found no AMD GPU".to_owned();
        let remedy = "`rukh run PROGRAM` needs none; --rocminfo, --sysfs and --gpu ask about another machine's";
        found.push(Diagnosis::new(severity, "no-gpu", message, remedy));
    }
    if hardware.cards.iter().any(|card| card.in_kfd) && hardware.visible().next().is_none() {
        let message = format!("ROCR_VISIBLE_DEVICES, {VISIBLE} or CUDA_VISIBLE_DEVICES hides every card");
        found.push(Diagnosis::new(Error, "all-hidden", message, "unset them, or name a device from 0 on"));
    }
    let bad_override = hardware.bad_override.clone();
    found.extend(bad_override.map(|reason| Diagnosis::new(Error, "bad-override", reason, "unset it, or correct it")));
    found.extend(apu_beside_card(hardware));
    found
}

fn obstacle(obstacle: &Obstacle) -> Diagnosis {
    const IN_CONTAINER: &str = "start the container with `--device /dev/kfd --device /dev/dri`";
    let (kind, message, remedy) = match obstacle {
        Obstacle::NotLoaded => (
            "no-driver",
            "the kernel's compute driver (KFD, a part of amdgpu) is not running".to_owned(),
            "load it with `sudo modprobe amdgpu`, and look for `nomodeset` or a blacklist if that fails".to_owned(),
        ),
        Obstacle::Missing { file } => (
            "no-access",
            format!("there is no {file}"),
            format!("{IN_CONTAINER}; outside one, load the driver with `sudo modprobe amdgpu`"),
        ),
        Obstacle::Denied { file, group } => (
            "no-access",
            format!("you may not read and write {file}"),
            format!("run `sudo usermod -aG {} $USER`, and log in again", group.as_deref().unwrap_or("render,video")),
        ),
        Obstacle::Confined => {
            ("no-access", "a cgroup bars this process from the cards and /dev/kfd".to_owned(), IN_CONTAINER.to_owned())
        }
    };
    Diagnosis::new(Error, kind, message, remedy)
}

/// The value of `HIP_VISIBLE_DEVICES` that keeps these cards.
pub fn indices<'c>(cards: impl Iterator<Item = &'c Card>) -> String {
    list(cards.filter_map(|card| card.index)).replace(' ', "")
}

fn apu_beside_card(hardware: &Hardware) -> Option<Diagnosis> {
    let apu = hardware.visible().find(|card| card.integrated)?;
    let discrete = hardware.visible().filter(|card| !card.integrated);
    let others = list(discrete.clone().map(Card::title));
    let keep = indices(discrete);
    let risk = match apu.index {
        Some(0) => "programs use device 0 unless told otherwise, and that is the APU",
        _ => "programs that use every device will meet the APU too",
    };
    let message = format!("{} is an APU, beside the discrete {others}", apu.title());
    let diagnosis =
        Diagnosis::new(Warning, "apu-beside-card", message, format!("set {VISIBLE}={keep} to hide the APU"));
    let diagnosis = diagnosis.note(risk).note("HIP may refuse a program that lacks code for any one visible device");
    (!keep.is_empty()).then(|| diagnosis.setting(VISIBLE, keep))
}

pub fn not_in_kfd(card: &Card, hardware: &Hardware) -> Option<Diagnosis> {
    let is_explained = !hardware.obstacles.is_empty() && card.driver.as_deref().is_none_or(|it| it == "amdgpu");
    let (cause, remedy) = match card.driver.as_deref() {
        _ if card.in_kfd || is_explained => return None,
        Some("amdgpu") => (
            "the compute driver passed it over".to_owned(),
            "`sudo dmesg | grep kfd` says why; for `PCI rejects atomics`, move it to a PCIe 3.0 slot of the CPU itself",
        ),
        Some("radeon") => (
            "the radeon driver has it".to_owned(),
            "for gfx7, boot with `radeon.cik_support=0 amdgpu.cik_support=1`; ROCm runs on nothing older",
        ),
        Some(other) => (format!("the {other} driver has it"), "bind it to amdgpu"),
        None => (
            "no driver has it".to_owned(),
            "`sudo dmesg | grep amdgpu` says why; it may need a newer kernel or firmware",
        ),
    };
    let severity = if hardware.cards.iter().any(|card| card.in_kfd) { Warning } else { Error };
    Some(Diagnosis::new(severity, "not-in-kfd", format!("ROCm cannot see {}: {cause}", card.title()), remedy))
}

pub fn small_bar(card: &Card) -> Option<Diagnosis> {
    let part = card.bar_bytes.map_or("a part".to_owned(), size);
    let whole = card.memory_bytes.map_or("memory".to_owned(), size);
    let message = format!("{} has a small BAR: the CPU reaches only {part} of its {whole}", card.title());
    let remedy = "turn on Above 4G Decoding and Resizable BAR in the firmware's setup, and turn off CSM";
    let note = "kernels and hipMemcpy work, but host code that touches hipMalloc's memory crashes, and other cards \
                cannot reach it over PCIe";
    card.small_bar.then(|| Diagnosis::new(Warning, "small-bar", message, remedy).note(note))
}
