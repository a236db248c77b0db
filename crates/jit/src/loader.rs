//! Maps a region's object file into executable memory, and runs it.
#![allow(unsafe_code, reason = "it loads and calls machine code")]

use crate::calls::{self, More, Region, status};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionFlags, SectionIndex, elf};
use rukh_exec::{Shared, Stop, WaveState};
use rustc_hash::FxHashMap;
use std::error::Error;
use std::mem::MaybeUninit;

/// `jmp *0(%rip)`, before the address. Calls reach only 2 GiB, so those into the runtime go through such a stub.
const JUMP: [u8; 6] = [0xff, 0x25, 0, 0, 0, 0];
const STUB_BYTES: usize = 16;

pub(crate) struct Loaded {
    memory: usize,
    length: usize,
    region: Region,
    frame_bytes: usize,
    pub site_count: usize,
    /// The pc of each point at which a wave can resume.
    places: Vec<u32>,
    /// So many waves run as one. The first does the work, and the others count as finished from the start.
    pub waves_as_one: usize,
    /// See [`rukh_ir::may_wait`].
    pub may_wait: bool,
}

impl Loaded {
    pub fn new(object: &[u8], waves_as_one: usize) -> Result<Self, Box<dyn Error>> {
        let file = ElfFile64::<object::LittleEndian>::parse(object)?;
        let (mut image, mut offsets) = (Vec::new(), FxHashMap::<SectionIndex, usize>::default());
        let is_loaded =
            |flags| matches!(flags, SectionFlags::Elf { sh_flags } if sh_flags & u64::from(elf::SHF_ALLOC) != 0);
        for section in file.sections().filter(|section| is_loaded(section.flags())) {
            image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
            offsets.insert(section.index(), image.len());
            image.extend(section.data()?);
        }
        let (mut symbols, mut by_name) = (FxHashMap::default(), FxHashMap::default());
        for symbol in file.symbols() {
            let (name, mut offset) =
                (symbol.name()?, symbol.section_index().and_then(|section| offsets.get(&section)).copied());
            if symbol.is_undefined() {
                let target =
                    calls::resolve(name).ok_or_else(|| format!("the code calls the unknown function {name}"))?;
                image.resize(image.len().next_multiple_of(STUB_BYTES), 0);
                offset = Some(image.len());
                image.extend(JUMP.into_iter().chain(target.to_le_bytes()));
            }
            if let Some(offset) = offset.map(|offset| offset + symbol.address() as usize) {
                symbols.insert(symbol.index(), offset);
                by_name.insert(name, offset);
            }
        }
        for (&index, &start) in &offsets {
            for (offset, relocation) in file.section_by_index(index)?.relocations() {
                let (
                    RelocationFlags::Elf { r_type: elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 },
                    RelocationTarget::Symbol(symbol),
                ) = (relocation.flags(), relocation.target())
                else {
                    return Err(format!("the code has the unknown relocation {:?}", relocation.flags()).into());
                };
                let (at, target) =
                    (start + offset as usize, *symbols.get(&symbol).ok_or("a relocation has no symbol")?);
                let distance = i32::try_from(target as i64 + relocation.addend() - at as i64)?;
                image
                    .get_mut(at..at + 4)
                    .ok_or("a relocation lies outside the code")?
                    .copy_from_slice(&distance.to_le_bytes());
            }
        }

        let find = |name| by_name.get(name).copied().ok_or_else(|| format!("the code lacks {name}"));
        let number = |at: usize| image[at..].first_chunk().map_or(0, |word| u32::from_le_bytes(*word) as usize);
        let (entry, frame_bytes, site_count) =
            (find("region")?, number(find("frame_bytes")?), number(find("site_count")?));
        let may_wait = number(find("may_wait")?) != 0;
        let first = find("places")?;
        let places = (1..=number(first)).map(|at| number(first + 4 * at) as u32).collect();
        let memory = map_executable(&image)?;
        // SAFETY: the emitter gives `region` this type.
        let region = unsafe { std::mem::transmute::<usize, Region>(memory + entry) };
        Ok(Self { memory, length: image.len(), region, frame_bytes, site_count, places, waves_as_one, may_wait })
    }

    pub fn pc(&self, point: u32) -> Option<u32> {
        self.places.get(point.checked_sub(status::FIRST_POINT)? as usize / 2).copied()
    }

    #[inline(always)]
    pub fn is_follower(&self, wave: &WaveState) -> bool {
        wave.index as usize & (self.waves_as_one - 1) != 0
    }

    /// Runs a [`Region`] on waves that follow each other, which must be of the kernel and shape that it was compiled
    /// for. Its sites are those from `first_site` on. `read` gets its result, and how each wave stopped.
    ///
    /// While all waves finish, it goes on to as many as `followers` more workgroups.
    #[inline(always)]
    pub fn run<T>(
        &self,
        (waves, shared): (&mut [WaveState], &mut Shared),
        (rounds, followers): (u32, u32),
        first_site: usize,
        read: impl FnOnce(usize, &[More], &mut [WaveState], &mut Shared) -> T,
    ) -> T {
        if shared.sites.len() < first_site + self.site_count {
            shared.sites.resize(first_site + self.site_count, [0; 2]);
        }
        let mut room = [const { MaybeUninit::<More>::uninit() }; u32::BITS as usize];
        let (room, private, private_bytes) =
            (&mut room[..waves.len()], shared.private.as_mut_ptr(), shared.private_bytes_per_wave());
        for (more, wave) in room.iter_mut().zip(&mut *waves) {
            let is_done = wave.blocked == Some(Stop::Finished) || self.is_follower(wave);
            if wave.resume_point == status::START && !is_done {
                wave.frame.set_length(self.frame_bytes);
            }
            let point = if is_done { status::FINISHED } else { wave.resume_point };
            let private = private.wrapping_add(wave.index as usize * private_bytes);
            more.write(More {
                frame: wave.frame.as_mut_ptr(),
                registers: wave.registers.as_mut_ptr(),
                private,
                pc: 0,
                point,
            });
        }
        let (sites, lds) = (shared.sites.as_mut_ptr().wrapping_add(first_site), shared.lds.as_mut_ptr());
        let (all, count) = (room.as_mut_ptr().cast::<More>(), waves.len());
        let last_group = shared.inputs.group_id[0] + followers;
        loop {
            // SAFETY: the frames and the sites have the sizes that the code asked for, and the registers, LDS and private
            // memory those of the header that it was compiled from. It checks every other address before it uses it.
            let stopped = unsafe { (self.region)(shared, waves[0].index, count as u32, rounds, sites, lds, all) };
            // SAFETY: each was written above.
            let stops = unsafe { std::slice::from_raw_parts_mut(all, count) };
            if shared.inputs.group_id[0] == last_group || stops.iter().any(|more| more.point != status::FINISHED) {
                return read(stopped as usize, stops, waves, shared);
            }
            stops.iter_mut().step_by(self.waves_as_one).for_each(|more| more.point = status::START);
            shared.inputs.group_id[0] += 1;
            shared.signalled = 0;
        }
    }
}

fn map_executable(image: &[u8]) -> std::io::Result<usize> {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and as long as the image.
    unsafe {
        let memory = libc::mmap(std::ptr::null_mut(), image.len(), protection, flags, -1, 0);
        if memory == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error());
        }
        memory.cast::<u8>().copy_from(image.as_ptr(), image.len());
        if libc::mprotect(memory, image.len(), libc::PROT_READ | libc::PROT_EXEC) != 0 {
            let error = std::io::Error::last_os_error();
            libc::munmap(memory, image.len());
            return Err(error);
        }
        Ok(memory as usize)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and its code runs only while the value is borrowed.
        unsafe { libc::munmap(self.memory as *mut _, self.length) };
    }
}
