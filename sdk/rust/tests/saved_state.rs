//! Saved fields outlive a resume, and others do not.
use std::collections::{BTreeMap, VecDeque};

use sslrun::{Result, Run, Saved, Test};

#[derive(Debug, Default)]
struct Keeper {
    steps: u32,
    recent: VecDeque<(i64, f32)>,
    best: Option<[f64; 2]>,
    seen: BTreeMap<String, Vec<bool>>,
    unsaved: i64,
}

impl Keeper {
    fn on_step(&mut self, run: &mut Run) -> Result {
        self.steps += 1;
        self.recent.push_front((-run.step, 0.5));
        self.best = Some([run.loss, run.lr]);
        self.seen.entry("größe".into()).or_default().push(self.steps > 1);
        self.unsaved += 1;
        Ok(())
    }

    fn describe(&self, _: &Run) -> Result<String> {
        Ok(format!("{self:?}"))
    }
}

sslrun::hook! {
    Keeper, "keeper", "1.0.0", "Keeps one of everything.",
    saved(steps), saved(recent), saved(best), saved(seen), state_version(2),
    provides(describe, fn() -> String),
    on(on_step),
}

#[test]
fn a_resume_brings_back_the_saved_fields_alone() -> Result {
    let mut test = Test::new::<Keeper>()?;
    test.fire("on_step")?;
    test.fire("on_step")?;
    let before: String = test.call("describe", &[])?;
    assert!(before.contains("steps: 2") && before.contains("unsaved: 2"));
    test.restart()?;
    assert_eq!(test.call::<String>("describe", &[])?, before.replace("unsaved: 2", "unsaved: 0"));
    Ok(())
}

#[test]
fn state_that_is_cut_short_is_refused() {
    let mut bytes = Vec::new();
    vec![Some("text".to_string()), None].put(&mut bytes);
    for size in 0..bytes.len() {
        assert!(Vec::<Option<String>>::take(&mut &bytes[..size]).is_err());
    }
    assert!(Vec::<f64>::take(&mut u64::MAX.to_le_bytes().as_slice()).is_err());
}
