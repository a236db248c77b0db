//! The cards of a machine, and what ROCm's variables make of them.

use crate::{rocminfo, sysfs};
use rukh_device::{list_for_hip, overridden, visible};
use rukh_object::Target;
use rukh_settings::Model;
use rukh_settings::request::Doctor;
use serde::Serialize;
use std::path::Path;

#[derive(Clone, Default, Serialize)]
pub struct Card {
    /// Its place in `HIP_VISIBLE_DEVICES`. `None` if ROCm does not list it.
    pub index: Option<usize>,
    /// No variable hides it from HIP.
    pub visible: bool,
    /// What the chip is.
    #[serde(serialize_with = "crate::as_text")]
    pub target: Option<Target>,
    /// What an override makes ROCm take it for.
    #[serde(serialize_with = "crate::as_text")]
    pub presented_as: Option<Target>,
    pub name: Option<String>,
    pub pci_address: Option<String>,
    pub device_id: Option<u16>,
    /// The kernel's compute driver has taken it on.
    pub in_kfd: bool,
    pub driver: Option<String>,
    pub integrated: bool,
    pub compute_units: Option<u32>,
    pub memory_bytes: Option<u64>,
    /// How much of its memory the CPU can reach.
    pub bar_bytes: Option<u64>,
    pub small_bar: bool,
    /// In the compute driver's topology.
    pub node: Option<u32>,
    /// Without `GPU-`.
    pub uuid: Option<String>,
}

/// Why the compute driver cannot be used.
pub enum Obstacle {
    NotLoaded,
    Missing {
        file: String,
    },
    Denied {
        file: String,
        group: Option<String>,
    },
    /// A cgroup hides a node of the topology.
    Confined,
}

#[derive(Default, Serialize)]
pub struct Hardware {
    /// Where the facts come from.
    pub source: String,
    pub cards: Vec<Card>,
    #[serde(skip)]
    pub obstacles: Vec<Obstacle>,
    /// They are the facts of the machine that this runs on.
    #[serde(skip)]
    pub is_local: bool,
    /// The override has a value that ROCm refuses.
    #[serde(skip)]
    pub bad_override: Option<String>,
}

impl Card {
    /// What code must be built for.
    pub fn wanted(&self) -> Option<&Target> {
        self.presented_as.as_ref().or(self.target.as_ref())
    }

    pub fn processor(&self) -> &str {
        self.target.as_ref().map_or("an unknown processor", |target| &target.processor)
    }

    /// Such as `device 0 (gfx1031, AMD Radeon RX 6700 XT)`.
    pub fn title(&self) -> String {
        let which = match (self.index, &self.pci_address) {
            (Some(index), _) => format!("device {index}"),
            (None, Some(address)) => format!("the card at {address}"),
            (None, None) => "the card".to_owned(),
        };
        format!("{which} ({}{})", self.processor(), self.name.as_ref().map(|it| format!(", {it}")).unwrap_or_default())
    }
}

impl Hardware {
    pub fn read(request: &Doctor) -> Result<Self, String> {
        let mut hardware = match (&request.rocminfo, &request.gpu, &request.sysfs) {
            (Some(path), ..) => rocminfo::read(path)?,
            (_, Some(names), _) => supposed(names)?,
            (.., Some(root)) => sysfs::read(root)?,
            _ => Self { is_local: true, source: "/sys".to_owned(), ..sysfs::read(Path::new("/")).unwrap_or_default() },
        };
        for card in &mut hardware.cards {
            card.integrated |= Model::find(card.processor()).is_some_and(|model| model.is_integrated);
            // An APU's memory is the host's, whatever its BAR.
            card.small_bar &= !card.integrated;
        }
        // What rocminfo prints has been through the first list already.
        hardware.apply_variables(request.rocminfo.is_none());
        Ok(hardware)
    }

    pub fn visible(&self) -> impl Iterator<Item = &Card> + Clone {
        self.cards.iter().filter(|card| card.visible)
    }

    fn apply_variables(&mut self, has_first_list: bool) {
        let in_kfd: Vec<_> = (0..self.cards.len()).filter(|&at| self.cards[at].in_kfd).collect();
        let uuids: Vec<_> = self.cards.iter().map(|card| card.uuid.clone()).collect();
        // A list that names cards by their UUIDs can only be followed where those are known.
        let can_follow = |list: &String| !list.contains("GPU-") || uuids.iter().any(Option::is_some);
        let keep = |cards, list: Option<String>| {
            visible(cards, list.filter(can_follow).as_deref(), |&at: &usize| uuids[at].clone())
        };
        let listed = keep(in_kfd.clone(), std::env::var("ROCR_VISIBLE_DEVICES").ok().filter(|_| has_first_list));
        listed.iter().enumerate().for_each(|(index, &at)| self.cards[at].index = Some(index));
        keep(listed, list_for_hip()).into_iter().for_each(|at| self.cards[at].visible = true);

        // Where the nodes are not known, the host is taken to be one.
        for (at, usual_node) in in_kfd.into_iter().zip(1..) {
            let card = &mut self.cards[at];
            match overridden(*card.node.get_or_insert(usual_node)) {
                Err(reason) => self.bad_override = Some(reason),
                Ok(named) => {
                    card.presented_as = named.map_or(card.presented_as.take(), |named| {
                        (card.processor() != named.processor).then_some(named)
                    })
                }
            }
        }
    }
}

fn supposed(names: &str) -> Result<Hardware, String> {
    let card = |model: &Model| Card {
        target: Some(Target::plain(model.processor)),
        name: Some(model.card.to_owned()),
        in_kfd: true,
        integrated: model.is_integrated,
        compute_units: Some(model.compute_units),
        memory_bytes: Some(model.memory_gib << 30),
        ..Card::default()
    };
    let cards = rukh_settings::parse_gpus(names)?.into_iter().map(card).collect();
    Ok(Hardware { source: "--gpu".to_owned(), cards, ..Hardware::default() })
}
