//! Hands a command to the library that this executable carries.
#![allow(unsafe_code, reason = "it calls that library")]

use crate::carried;
use anyhow::Result;
use libloading::Library;
use rukh_settings::request::{Answer, Request};

/// Gives its exit status.
pub fn ask(request: &Request) -> Result<u8> {
    // SAFETY: the library is rukh's own, from the same build, and the function has this type there.
    let status = unsafe {
        Library::new(carried::lay_out()?.join(rukh_settings::LIBRARY_NAME))?.get::<Answer>(b"rukh_answer")?(request)
    };
    Ok(status)
}
