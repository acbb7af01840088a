//! Whatever goes wrong in a hook comes back to the host as an error with a reason.
use std::cell::{Cell, RefCell};

use sslrun::{host, Result, Run, Test};

thread_local! {
    static FAULT: Cell<&'static str> = const { Cell::new("") };
    static SMUGGLED: RefCell<Option<host::Log>> = const { RefCell::new(None) };
}

fn has_fault(name: &str) -> bool {
    FAULT.with(Cell::get) == name
}

struct Faulty {
    log: host::Log,
    _undeclared: Option<host::Stop>,
}

impl Default for Faulty {
    fn default() -> Self {
        assert!(!has_fault("default"), "no default");
        Faulty { log: Default::default(), _undeclared: has_fault("undeclared").then(Default::default) }
    }
}

struct PanicsWhenDropped;

impl Drop for PanicsWhenDropped {
    fn drop(&mut self) {
        panic!("dropped");
    }
}

impl Drop for Faulty {
    fn drop(&mut self) {
        if has_fault("drop") {
            FAULT.with(|fault| fault.set(""));
            panic!("no drop");
        }
    }
}

impl Faulty {
    fn on_step(&mut self, run: &mut Run) -> Result {
        match FAULT.with(Cell::get) {
            "error" => Err("a\0reason".into()),
            "panic" => panic!("at step {}", run.step),
            "payload" => std::panic::panic_any(PanicsWhenDropped),
            "give" => {
                SMUGGLED.with(|kept| kept.replace(Some(std::mem::take(&mut self.log))));
                Ok(())
            }
            "take" => SMUGGLED.with(RefCell::take).unwrap().call(run, "stolen"),
            _ => self.log.call(run, "well"),
        }
    }
}

sslrun::hook! { Faulty, "faulty", "1.0.0", "Fails as it is told.", requires(log), on(on_step) }

fn step(test: &mut Test, fault: &'static str) -> String {
    FAULT.with(|slot| slot.set(fault));
    test.fire("on_step").map_or_else(|error| error.to_string(), |()| test.calls())
}

fn first_step(fault: &'static str) -> String {
    step(&mut Test::new::<Faulty>().unwrap(), fault)
}

#[test]
fn an_error_keeps_all_of_its_text() {
    assert!(first_step("error").contains("a\\0reason"));
}

#[test]
fn a_panic_is_an_error_after_which_the_hook_can_be_called() -> Result {
    let mut test = Test::new::<Faulty>()?;
    assert!(step(&mut test, "panic").contains("it panicked: at step 1"));
    assert_eq!(step(&mut test, ""), "host.log(\"well\")\n");
    Ok(())
}

#[test]
fn a_panic_with_a_payload_that_panics_does_not_cross() {
    assert!(first_step("payload").contains("not text"));
}

#[test]
fn a_panic_while_the_hook_is_made_does_not_cross() {
    assert!(first_step("default").contains("it panicked: no default"));
}

#[test]
fn a_panic_while_the_hook_is_dropped_does_not_cross() {
    first_step("drop");
    assert!(has_fault(""));
}

#[test]
fn a_handle_that_is_not_declared_is_refused_before_any_event() {
    assert!(first_step("undeclared").contains("1 of its methods, services, metrics, knobs or selections would never"));
}

#[test]
fn a_handle_is_dead_once_its_instance_is() {
    first_step("give");
    assert!(first_step("take").contains("given to another instance"));
}
