//! Copies and fills.

use super::agent::Agent;
use super::signal::{Condition, Signal};
use super::status::{Code, Status};
use super::system::{platform, timestamp};
use super::{require, watcher};
use crate::pointers::{In, Out};
use crate::ranges::resolve;
use rukh_device::{Block, Stream, Transfer, Work};

/// `hsa_pitched_ptr_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pitched {
    address: u64,
    pitches: [usize; 2],
}

fn row(address: u64, size: usize) -> Result<Block, Code> {
    resolve(address, size).map(Block::row).ok_or(Code::INVALID_ARGUMENT)
}

fn linear(to: u64, from: u64, size: usize) -> Result<Transfer, Code> {
    Ok(Transfer::copy(row(to, size)?, row(from, size)?, [size, 1, 1]))
}

fn block(pitched: In<Pitched>, position: In<[u32; 3]>, extent: [usize; 3]) -> Result<Block, Code> {
    let (Pitched { address, pitches }, position) = (pitched.at(0)?, position.at(0)?.map(|along| along as usize));
    require(extent[1] <= 1 || extent[0] <= pitches[0])?;
    let (offset, reach) =
        Block::offset(pitches, position).zip(Block::reach(pitches, extent)).ok_or(Code::INVALID_ARGUMENT)?;
    Ok(Block { pitch: pitches[0], layer_pitch: pitches[1], ..row(address.saturating_add(offset as u64), reach)? })
}

/// It starts when each of the signals is 0.
fn start(transfer: Transfer, agents: &[Agent], count: u32, signals: In<Signal>, completion: Signal) -> Status {
    let (platform, completion) = (platform()?, completion.check()?);
    let devices = agents.iter().map(|agent| agent.device()).collect::<Result<Vec<_>, _>>()?;
    let device = devices.into_iter().flatten().next().or(platform.agents.first());
    require(signals.is_null() == (count == 0))?;
    let signals = signals.to_vec(count as usize)?.into_iter().map(Signal::check).collect::<Result<Vec<_>, _>>()?;
    let mut transfer = Some(transfer);
    let mut run = move || {
        let start = timestamp();
        match (transfer.take(), device) {
            (Some(transfer), Some(device)) if transfer.is_large() && !device.is_halted() => {
                let stream = Stream::new(device.clone(), false, 0);
                platform.submit_anyway(&stream, Work::transfer(transfer));
                platform.submit_anyway(&stream, Work::instant(move || completion.complete(start)));
            }
            (transfer, _) => {
                transfer.inspect(Transfer::run);
                completion.complete(start);
            }
        }
        false
    };
    if signals.iter().all(|signal| signal.meets(Condition::IS_ZERO)) {
        run();
        return Ok(());
    }
    watcher::COPIES.watch(signals.into_iter().map(|signal| (signal, Condition::IS_ZERO)).collect(), run)
}

fn offer_engine(to: Agent, from: Agent, engines: Out<u32>) -> Status {
    to.device().and(from.device())?;
    Ok(engines.set(1)?)
}

export!(
    fn hsa_memory_copy(to: u64, from: u64, size: usize) -> Status {
        linear(to, from, size).map(|transfer| transfer.run())
    }

    fn hsa_amd_memory_fill(address: u64, value: u32, count: usize) -> Status {
        let size =
            count.checked_mul(4).filter(|_| address != 0 && address.is_multiple_of(4)).ok_or(Code::INVALID_ARGUMENT)?;
        let to =
            row(address, size).ok().filter(|to| to.bytes.allocation().is_some()).ok_or(Code::INVALID_ALLOCATION)?;
        Transfer::fill(to, value.to_le_bytes(), [size, 1, 1]).run();
        Ok(())
    }

    fn hsa_amd_memory_async_copy(
        to: u64,
        to_agent: Agent,
        from: u64,
        from_agent: Agent,
        size: usize,
        count: u32,
        signals: In<Signal>,
        completion: Signal,
    ) -> Status {
        start(linear(to, from, size)?, &[to_agent, from_agent], count, signals, completion)
    }

    /// There is one engine.
    fn hsa_amd_memory_async_copy_on_engine(
        to: u64,
        to_agent: Agent,
        from: u64,
        from_agent: Agent,
        size: usize,
        count: u32,
        signals: In<Signal>,
        completion: Signal,
    ) -> Status {
        start(linear(to, from, size)?, &[to_agent, from_agent], count, signals, completion)
    }

    fn hsa_amd_memory_copy_engine_status(to: Agent, from: Agent, engines: Out<u32>) -> Status {
        offer_engine(to, from, engines)
    }

    fn hsa_amd_memory_get_preferred_copy_engine(to: Agent, from: Agent, engines: Out<u32>) -> Status {
        offer_engine(to, from, engines)
    }

    fn hsa_amd_memory_async_copy_rect(
        to: In<Pitched>,
        to_position: In<[u32; 3]>,
        from: In<Pitched>,
        from_position: In<[u32; 3]>,
        extent: In<[u32; 3]>,
        agent: Agent,
        _direction: u32,
        count: u32,
        signals: In<Signal>,
        completion: Signal,
    ) -> Status {
        let extent = extent.at(0)?.map(|along| along as usize);
        let transfer = Transfer::copy(block(to, to_position, extent)?, block(from, from_position, extent)?, extent);
        start(transfer, &[agent], count, signals, completion)
    }
);
