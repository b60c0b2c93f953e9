//! Whether the main agent is reminded to check the files that an agent changed.

use super::Execution;
use crate::policy::text::digest;

#[derive(Debug, PartialEq, Eq)]
pub enum Reminder {
    NothingChanged,
    /// A later step of its run checks the work.
    LeftToLaterStep,
    AlreadyGiven,
    /// `changes` is a digest of the files, to keep in the execution's `reminded_of`.
    Due {
        changes: u64,
    },
}

impl Reminder {
    pub fn to_verify(execution: &Execution, check_follows: bool) -> Self {
        let Some(work) = &execution.work else { return Self::NothingChanged };
        if work.files_changed.is_empty() {
            return Self::NothingChanged;
        }
        if check_follows {
            return Self::LeftToLaterStep;
        }
        let changes = digest(&format!("{:?}", work.files_changed));
        if execution.reminded_of == Some(changes) { Self::AlreadyGiven } else { Self::Due { changes } }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::policy::execution::Work;
    use crate::policy::session::Session;

    fn change(execution: &mut Execution, file: &str) {
        execution.work.as_mut().unwrap().files_changed.insert(file.to_owned());
    }

    #[test]
    fn each_set_of_changes_gets_one_reminder() {
        let mut execution =
            Execution::of_work(&Session::example("s1", "/a"), Work::new("a1", Timestamp::UNIX_EPOCH));
        assert_eq!(Reminder::to_verify(&execution, false), Reminder::NothingChanged);

        change(&mut execution, "a.rs");
        assert_eq!(Reminder::to_verify(&execution, true), Reminder::LeftToLaterStep);
        let Reminder::Due { changes } = Reminder::to_verify(&execution, false) else { panic!("none is due") };
        execution.reminded_of = Some(changes);
        assert_eq!(Reminder::to_verify(&execution, false), Reminder::AlreadyGiven);

        change(&mut execution, "b.rs");
        assert!(matches!(Reminder::to_verify(&execution, false), Reminder::Due { .. }));
    }
}
