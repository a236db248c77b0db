//! The cards in what `rocminfo` printed. People paste parts of it, quoted, filtered or run together, so this looks only
//! for its labels, wherever they stand.

use crate::chips;
use crate::hardware::{Card, Hardware, Obstacle};
use rukh_object::Target;
use rukh_settings::MODELS;
use std::io::Read;
use std::path::Path;

/// A machine with 64 cards prints a quarter of a MiB.
const LONGEST: u64 = 16 << 20;
/// One that ends with another comes before it. Those that are not read are here to end the value before them.
const LABELS: [&str; 17] = [
    "Marketing Name",
    "Vendor Name",
    "Name",
    "Uuid",
    "Feature",
    "Device Type",
    "Cache Info",
    "Chip ID",
    "BDFID",
    "Internal Node ID",
    "Compute Unit",
    "Memory Properties",
    "Features",
    "Segment",
    "Max Size",
    "Min Size",
    "Size",
];

pub fn read(path: &Path) -> Result<Hardware, String> {
    let cannot_read = |error| format!("cannot read {path:?}: {error}");
    let input: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).map_err(cannot_read)?),
    };
    let mut bytes = Vec::new();
    if input.take(LONGEST + 1).read_to_end(&mut bytes).map_err(cannot_read)? as u64 > LONGEST {
        return Err(format!("{path:?} is longer than 16 MiB, which no output of rocminfo is"));
    }
    let text = plain(&decode(&bytes));
    let mut agents = agents(&text);
    if agents.iter().all(|agent| agent.name.is_none() && agent.isa.is_none() && agent.marketing.is_none()) {
        // As `rocm_agent_enumerator` prints them.
        let words = text.split_whitespace().filter_map(parse_target);
        agents = words.map(|isa| Agent { isa: Some(isa), ..Agent::default() }).collect();
    }
    let obstacles = Vec::from_iter(obstacle(&text));
    let cards: Vec<_> = agents.iter().filter_map(Agent::card).collect();
    if cards.is_empty() && obstacles.is_empty() && !agents.iter().any(|agent| agent.is_cpu) && !text.contains("gfx000")
    {
        return Err(format!("{path:?} names no agent; it needs at least a line such as `Name: gfx1031` of rocminfo"));
    }
    Ok(Hardware { source: format!("rocminfo, in {}", path.display()), cards, obstacles, ..Hardware::default() })
}

/// Windows saves output as UTF-16.
fn decode(bytes: &[u8]) -> String {
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| unit(it))))
    };
    match bytes {
        [0xff, 0xfe, ..] | [_, 0, _, 0, ..] => wide(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, _, 0, _, ..] => wide(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    }
}

/// Without colours and Markdown's marks, and with single spaces.
fn plain(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next();
    let uncoloured = pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, rest)| rest));
    let text = first.into_iter().chain(uncoloured).collect::<String>().replace(['*', '`', '|', '"', '\u{feff}'], " ");
    let lines =
        text.split(['\n', '\r']).map(|line| Vec::from_iter(line.split_whitespace()).join(" ").replace(" :", ":"));
    Vec::from_iter(lines).join("\n")
}

fn obstacle(text: &str) -> Option<Obstacle> {
    let file = "/dev/kfd".to_owned();
    match text.split_once("Unable to open /dev/kfd").map(|(_, rest)| rest) {
        Some(rest) if rest.lines().next()?.contains("No such") => Some(Obstacle::Missing { file }),
        Some(rest) => {
            let group = rest.split_once("member of ").and_then(|(_, rest)| rest.split_whitespace().next());
            Some(Obstacle::Denied { file, group: group.map(str::to_owned) })
        }
        None => text.contains("ROCk module is NOT").then_some(Obstacle::NotLoaded),
    }
}

/// Each label with its value. An agent's heading is the label `Agent`.
fn fields(line: &str) -> Vec<(&'static str, &str)> {
    let label = |colon: usize| LABELS.into_iter().find(|label| line[..colon].ends_with(label));
    let labels = line.match_indices(':').filter_map(|(colon, _)| label(colon).map(|it| (colon - it.len(), it)));
    let is_heading = |&(at, _): &(usize, _)| line[at + "Agent ".len()..].starts_with(|c: char| c.is_ascii_digit());
    let headings = line.match_indices("Agent ").filter(is_heading).map(|(at, _)| (at, "Agent"));
    let mut starts: Vec<_> = labels.chain(headings).collect();
    starts.sort_unstable();
    let ends = starts.iter().skip(1).map(|next| next.0).chain([line.len()]);
    starts.iter().zip(ends).map(|(&(at, label), end)| (label, line[at + label.len() + 1..end].trim())).collect()
}

/// From the name of an agent or of its instruction set, in any release's spelling.
fn parse_target(name: &str) -> Option<Target> {
    if let Some(version) = name.strip_prefix("AMD:AMDGPU:") {
        return Target::parse_version(&version.split_whitespace().next()?.replace(':', ".")).ok();
    }
    let id = name[name.find("gfx")?..].split([' ', ',', ';']).next()?;
    let processor = id.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    let target = Target::parse(id).filter(|it| it.processor == processor).unwrap_or_else(|| Target::plain(processor));
    (!id.contains("generic") && target.version().is_some_and(|[major, ..]| major > 0)).then_some(target)
}

#[derive(Default)]
struct Agent {
    name: Option<String>,
    marketing: Option<String>,
    isa: Option<Target>,
    is_cpu: bool,
    is_gpu: bool,
    /// The last pool that was named is one of memory.
    is_global: bool,
    known: Card,
}

fn agents(text: &str) -> Vec<Agent> {
    let mut agents = Vec::new();
    let mut agent = Agent::default();
    for (label, value) in text.lines().flat_map(fields) {
        let is_isa = label == "Name" && ["amdgcn", "AMD:AMDGPU"].iter().any(|start| value.starts_with(start));
        let is_another = |isa: Target| {
            agent.isa.is_some()
                || agent.is_cpu
                || agent.name.as_deref().is_some_and(|name| {
                    parse_target(name).map_or(!agent.is_gpu, |named| named.processor != isa.processor)
                })
        };
        let starts_agent = match label {
            "Name" if is_isa => parse_target(value).is_some_and(is_another),
            "Name" => agent.name.is_some() || agent.isa.is_some(),
            "Marketing Name" => agent.marketing.is_some(),
            _ => label == "Agent",
        };
        if starts_agent {
            agents.push(std::mem::take(&mut agent));
        }
        let number = value.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse::<u64>().ok());
        match label {
            "Name" if is_isa => agent.isa = parse_target(value).or(agent.isa),
            "Name" => agent.name = Some(value.to_owned()),
            "Marketing Name" => agent.marketing = Some(value.to_owned()),
            "Device Type" => (agent.is_cpu, agent.is_gpu) = (value.starts_with("CPU"), value.starts_with("GPU")),
            "Chip ID" => agent.known.device_id = number.and_then(|id| id.try_into().ok()),
            "BDFID" => agent.known.pci_address = number.map(|at| crate::sysfs::pci_address(0, at)),
            "Internal Node ID" => agent.known.node = number.and_then(|node| node.try_into().ok()),
            "Uuid" => agent.known.uuid = value.strip_prefix("GPU-").filter(|&id| id != "XX").map(str::to_lowercase),
            "Compute Unit" => agent.known.compute_units = number.and_then(|count| count.try_into().ok()),
            "Memory Properties" => agent.known.integrated = value.starts_with("APU"),
            "Segment" => agent.is_global = value.starts_with("GLOBAL"),
            "Size" if std::mem::take(&mut agent.is_global) => {
                agent.known.memory_bytes = number.map(|kib| kib.saturating_mul(1024));
            }
            _ => {}
        }
    }
    agents.push(agent);
    agents
}

impl Agent {
    fn card(&self) -> Option<Card> {
        let shown = self.isa.clone().or_else(|| parse_target(self.name.as_ref()?));
        let by_id = self.known.device_id.and_then(chips::by_id).map(|chip| chip.processor);
        // A CPU's name may end with that of its graphics.
        let sold = self.marketing.as_ref().filter(|_| self.name.is_none() || shown.is_some());
        let by_name = sold.and_then(|name| MODELS.iter().find(|it| name.ends_with(it.card))).map(|it| it.processor);
        let chip = by_id.or(by_name).map(Target::plain);
        // An override changes the name, and not the id.
        let (target, presented_as) = match (chip, shown) {
            (Some(chip), Some(shown)) if chip.processor != shown.processor => (Some(chip), Some(shown)),
            (chip, shown) => (shown.or(chip), None),
        };
        let name = self.marketing.clone().filter(|name| !name.is_empty());
        let is_card = !self.is_cpu && (target.is_some() || self.is_gpu);
        is_card.then(|| Card { target, presented_as, name, in_kfd: true, ..self.known.clone() })
    }
}
