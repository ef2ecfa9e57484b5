#![allow(unsafe_code)]

use std::io::{Error, Result, stdin};
use std::os::windows::io::AsRawHandle;

use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, ENABLE_ECHO_INPUT, GetConsoleMode, SetConsoleCtrlHandler, SetConsoleMode,
};
use windows_sys::core::BOOL;

use super::interrupts::has_listener;
use crate::prompt::{Interrupted, interrupt};

/// Tells questions of console events, until it is dropped.
pub struct Watch;

impl Watch {
    pub fn start() -> Result<Self> {
        // SAFETY: the handler is a function, which lives as long as the process.
        check(unsafe { SetConsoleCtrlHandler(Some(on_event), true.into()) }).map(|()| Self)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // SAFETY: as in `start`.
        unsafe { SetConsoleCtrlHandler(Some(on_event), false.into()) };
    }
}

/// False passes the event on: to a listener if there is one, and else to the handler that ends the process.
extern "system" fn on_event(_: u32) -> BOOL {
    (interrupt() == Interrupted::Question && !has_listener()).into()
}

/// Keeps the console from showing what is typed, until it is dropped.
pub struct HiddenInput(CONSOLE_MODE);

impl HiddenInput {
    pub fn start() -> Result<Self> {
        let mut before = 0;
        // SAFETY: the handle is the process's own, and the pointer is to a live variable.
        check(unsafe { GetConsoleMode(stdin().as_raw_handle(), &mut before) })?;
        set_mode(before & !ENABLE_ECHO_INPUT).map(|()| Self(before))
    }
}

impl Drop for HiddenInput {
    fn drop(&mut self) {
        _ = set_mode(self.0);
    }
}

fn set_mode(mode: CONSOLE_MODE) -> Result<()> {
    // SAFETY: the handle is the process's own.
    check(unsafe { SetConsoleMode(stdin().as_raw_handle(), mode) })
}

fn check(succeeded: BOOL) -> Result<()> {
    if succeeded == 0 { Err(Error::last_os_error()) } else { Ok(()) }
}
