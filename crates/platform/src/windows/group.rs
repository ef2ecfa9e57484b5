//! A group is a job object, for its end, and a console process group, for its interrupt.

use std::io::{Error, Result};
use std::os::windows::io::{OwnedHandle, RawHandle};

use tokio::io::AsyncRead;
use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::JobObjects::TerminateJobObject;
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use crate::processes::Orphans;

/// What a shell on Unix reports of a process that was killed.
const KILLED: u32 = 137;

pub struct Group {
    job: Option<Job>,
    leader: u32,
}

impl Group {
    pub fn spawn(command: &mut Command, orphans: Orphans) -> Result<(Child, Self)> {
        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        let known = child.raw_handle().zip(child.id()).ok_or_else(|| Error::other("it has no handle"));
        match known.and_then(|(handle, id)| Self::around(handle, id, orphans)) {
            Ok(group) => Ok((child, group)),
            Err(error) => child.start_kill().and(Err(error)),
        }
    }

    /// The child has been running for a moment, and a process that it started in that time is not taken in.
    pub(super) fn around(child: RawHandle, leader: u32, orphans: Orphans) -> Result<Self> {
        let mut limits = ExtendedLimitInfo::new();
        if orphans != Orphans::LiveOn {
            limits.limit_kill_on_job_close();
        }
        let job = Job::create_with_limit_info(&limits)?;
        job.assign_process(child as isize)?;
        Ok(Self { job: Some(job), leader })
    }

    /// Ctrl-C cannot be sent to one group, but Ctrl-Break can.
    #[allow(unsafe_code)]
    pub fn interrupt(&self) {
        // For a group that has ended, the event could reach the whole console.
        let members = self.job.as_ref().and_then(|job| job.query_process_id_list().ok());
        if members.is_some_and(|members| members.contains(&(self.leader as usize))) {
            // SAFETY: it takes only numbers.
            unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, self.leader) };
        }
    }

    /// Closing the job would end its members too, but with the code of success.
    #[allow(unsafe_code)]
    pub fn kill(&self) {
        if let Some(job) = &self.job {
            // SAFETY: the handle is open for as long as `job` lives.
            unsafe { TerminateJobObject(job.handle() as RawHandle, KILLED) };
        }
    }

    /// Lets its members live on, whatever is called afterwards.
    pub fn release(&mut self) {
        _ = self.job.take().map(|job| job.set_extended_limit_info(&ExtendedLimitInfo::new()));
    }
}

/// The output does not end until the command has been dropped.
pub fn merge_output(command: &mut Command) -> Result<impl AsyncRead + Send + Unpin + use<>> {
    let (reader, writer) = std::io::pipe()?;
    command.stdout(writer.try_clone()?).stderr(writer);
    Ok(tokio::fs::File::from_std(OwnedHandle::from(reader).into()))
}
