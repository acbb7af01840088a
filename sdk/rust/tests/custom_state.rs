//! A hook may write its state itself.
use sslrun::detail::{manifest_size, Declared, Note};
use sslrun::{Result, Run, Test};

#[derive(Default)]
struct Diary {
    text: String,
}

impl Diary {
    fn save_state(&self) -> Result<Vec<u8>> {
        Ok(format!("{}saved, ", self.text).into())
    }

    fn load_state(&mut self, version: i64, state: &[u8]) -> Result {
        self.text = format!("{}loaded {version}", std::str::from_utf8(state)?);
        Ok(())
    }

    fn read(&self, _: &Run) -> Result<String> {
        Ok(self.text.clone())
    }
}

sslrun::hook! {
    Diary, "diary", "1.0.0", "Writes its own state.",
    custom_state(3, 2), provides(read, fn() -> String),
    before("checkpoint"), after("metrics"), external("rehearse"), field("homepage", "none"),
}

#[test]
fn custom_state_comes_back_with_its_version() -> Result {
    let mut test = Test::new::<Diary>()?;
    test.restart()?;
    assert_eq!(test.call::<String>("read", &[])?, "saved, loaded 3");
    Ok(())
}

#[test]
fn the_manifest_holds_what_the_stand_in_has_no_use_for() {
    let text = Note::<{ manifest_size(Diary::ENTRIES) }>::new(Diary::ENTRIES).text;
    assert_eq!(
        String::from_utf8_lossy(&text).trim_end_matches('\0').replace('\0', "|"),
        "abi=1|name=diary|version=1.0.0|about=Writes its own state.|state=3|.oldest=2|provides=read() -> str|\
         before=checkpoint|after=metrics|external=rehearse|homepage=none"
    );
}
