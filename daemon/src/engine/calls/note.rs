use orchd_proto::rpc::{Board, Method, Note, NoteList, NoteSet, Notes};

use crate::engine::board::board_of;
use crate::engine::executor::{Call, Engine};
use crate::engine::lookup::known_session;
use crate::engine::runs;
use crate::error::{Error, Result};
use crate::policy::redact::redact;
use crate::policy::text::{gist, length};
use crate::store::Tx;

const MAX_KEY: usize = 200;
const MAX_VALUE: usize = 8_000;
const MAX_NOTES: usize = 200;

fn board_id(tx: &Tx, board: &Board) -> Result<String> {
    match (&board.run_id, &board.session_id) {
        (Some(run_id), _) => {
            let run_id = runs::expand_prefix(tx, run_id)?;
            runs::require_run(tx, &run_id)?;
            Ok(run_id.to_string())
        }
        (None, Some(session_id)) => board_of(tx, &known_session(tx, session_id)?),
        (None, None) => Err(Error::Invalid("give a session_id or a run_id".into())),
    }
}

impl Call for NoteList {
    fn call(self, engine: &Engine) -> Result<Notes> {
        let mut notes = engine.database.read(|tx| tx.notes(&board_id(tx, &self.board)?))?;
        notes.retain(|note| !note.value.is_empty());
        Ok(Notes { notes })
    }
}

impl Call for NoteSet {
    fn call(self, engine: &Engine) -> Result<Note> {
        let key = redact(self.key.trim()).into_owned();
        if key.is_empty() || length(&key) > MAX_KEY || length(&self.value) > MAX_VALUE {
            return Err(Error::Invalid(format!(
                "a note's key has 1 to {MAX_KEY} characters, and its value at most {MAX_VALUE}"
            )));
        }
        engine.commit(Self::NAME, |transaction| {
            let board = board_id(transaction.tx, &self.board)?;
            let notes = transaction.tx.notes(&board)?;
            let earlier = notes.iter().find(|note| note.key == key);
            let version = earlier.map_or(0, |note| note.version);
            let shown = earlier.filter(|note| !note.value.is_empty());
            if self
                .expected_version
                .is_some_and(|expected| expected != version && (expected != 0 || shown.is_some()))
            {
                let state = shown.map_or_else(
                    || "does not exist".to_owned(),
                    |note| format!("is at version {version}, written by {}", note.author),
                );
                return Err(Error::Conflict(format!("the note `{key}` {state}; read it again")));
            }
            if shown.is_none() && notes.iter().filter(|note| !note.value.is_empty()).count() >= MAX_NOTES {
                return Err(Error::Conflict(format!(
                    "the blackboard is at its limit of {MAX_NOTES} notes; empty one first"
                )));
            }
            let author = gist(&redact(self.author.as_deref().unwrap_or("user")), MAX_KEY);
            let note = Note {
                key: key.clone(),
                value: redact(&self.value).into_owned(),
                author,
                version: version + 1,
                updated_at: transaction.now,
            };
            let summary = format!("{} wrote the note {}", note.author, note.key);
            let run_id = if self.board.run_id.is_some() { Some(board.as_str()) } else { None };
            transaction.announce(None, self.board.session_id.as_deref(), run_id, &summary);
            transaction.tx.save_note(&board, &note).map(|()| note)
        })
    }
}
