//! Copies and fills.

use crate::agent::Agent;
use crate::session::{Face, platform};
use crate::signal;
use crate::status::{Code, Status, require};
use rukh_aql::{Signal, watcher};
use rukh_device::{Block, Transfer};
use rukh_ffi::{In, Out, export};
use rukh_runtime::Address;

/// `hsa_pitched_ptr_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Pitched {
    address: Address,
    pitches: [usize; 2],
}

fn row(address: Address, size: usize) -> Result<Block, Code> {
    Ok(Block::row(address.resolve(size)?))
}

fn linear(to: Address, from: Address, size: usize) -> Result<Transfer, Code> {
    Ok(Transfer::copy(row(to, size)?, row(from, size)?, [size, 1, 1]))
}

fn block(pitched: In<Pitched>, position: In<[u32; 3]>, extent: [usize; 3]) -> Result<Block, Code> {
    let Pitched { address, pitches } = pitched.get()?;
    let position = position.get()?.map(|along| along as usize);
    require(extent[1] <= 1 || extent[0] <= pitches[0])?;
    let (offset, reach) =
        Block::offset(pitches, position).zip(Block::reach(pitches, extent)).ok_or(Code::INVALID_ARGUMENT)?;
    Ok(Block { pitch: pitches[0], layer_pitch: pitches[1], ..row(address.plus(offset), reach)? })
}

/// It starts when each of the signals is 0.
fn start(transfer: Transfer, agents: &[Agent], count: u32, signals: In<Signal>, completion: Signal) -> Status {
    let platform = platform()?;
    let completion = signal::checked(completion)?;
    let devices = agents.iter().map(|agent| agent.device()).collect::<Result<Vec<_>, _>>()?;
    let device = devices.into_iter().flatten().next().or(platform.agents.first());
    require(signals.is_null() == (count == 0))?;
    let signals = signals.to_vec(count as usize)?.into_iter().map(signal::checked).collect::<Result<Vec<_>, _>>()?;
    Ok(watcher::start_transfer(transfer, device, signals, completion)?)
}

fn offer_engine(to: Agent, from: Agent, engines: Out<u32>) -> Status {
    to.device().and(from.device())?;
    Ok(engines.set(1)?)
}

export!(
    fn hsa_memory_copy(to: Address, from: Address, size: usize) -> Status {
        linear(to, from, size).map(|transfer| transfer.run())
    }

    fn hsa_amd_memory_fill(address: Address, value: u32, count: usize) -> Status {
        let size = count
            .checked_mul(4)
            .filter(|_| !address.is_null() && address.0.is_multiple_of(4))
            .ok_or(Code::INVALID_ARGUMENT)?;
        let to =
            row(address, size).ok().filter(|to| to.bytes.allocation().is_some()).ok_or(Code::INVALID_ALLOCATION)?;
        Transfer::fill(to, value.to_le_bytes(), [size, 1, 1]).run();
        Ok(())
    }

    fn hsa_amd_memory_async_copy(
        to: Address,
        to_agent: Agent,
        from: Address,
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
        to: Address,
        to_agent: Agent,
        from: Address,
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
        let extent = extent.get()?.map(|along| along as usize);
        let transfer = Transfer::copy(block(to, to_position, extent)?, block(from, from_position, extent)?, extent);
        start(transfer, &[agent], count, signals, completion)
    }
);
