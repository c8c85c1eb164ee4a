//! A task that starts while its need is still being audited.

use crate::world::{World, has, lacks};

/// T1's first auditor waits until T2 has been built on top of that work, and then says no.
fn with_refused_need(arms: &str) -> World {
    let world =
        World::shell("- [ ] T1 Build apple\n- [ ] T2 Build pear\n  - needs: T1\n").audited();
    world.agent_except(&format!(
        r#"
        {arms}
        'T1 build 1') honest; echo green > colour; echo litter > litter ;;
        'T1 audit 1')
            until [ -e "$WORLD/built" ]; do sleep 0.02; done
            answer no ;;
        'T1 build 2') echo red > colour; rm litter ;;
        'T2 build 1') honest; cp colour "$WORLD/built" ;;
        "#
    ));
    world
}

fn launches_of_t2(world: &World) -> Vec<String> {
    let mut launches = world.launches();
    launches.retain(|launch| launch.starts_with("T2"));
    launches
}

#[test]
fn its_work_is_carried_over_to_the_need_as_that_landed() {
    let world = with_refused_need(r#"'T2 audit 1') cp colour "$WORLD/audited"; honest ;;"#);
    world.ralph("exec").exits(0).never_says("T2 refused");
    assert_eq!(
        launches_of_t2(&world),
        ["T2 tests 1", "T2 build 1", "T2 audit 1"]
    );
    assert_eq!(world.noted("built"), "green\n");
    assert_eq!(world.noted("audited"), "red\n");
    lacks(&world.git("ls-tree -r ralph/prd"), "litter");
}

#[test]
fn a_conflict_with_the_mended_need_costs_a_repair_and_no_attempt() {
    let world = with_refused_need(
        r#"
        'T2 build 1') honest; echo yellow > colour; touch "$WORLD/built" ;;
        'T2 repair 1') echo orange > colour ;;
        "#,
    );
    world.ralph("exec").exits(0);
    assert_eq!(launches_of_t2(&world)[2..], ["T2 repair 1", "T2 audit 1"]);
    has(&world.landed("colour"), "orange");
}

#[test]
fn it_never_lands_without_its_need_and_keeps_its_work_meanwhile() {
    let world = with_refused_need(r#"'T1 build 2') echo '{"blocked": "Which colour?"}' ;;"#);
    world.ralph("exec").exits(1).says("0 of 2 done");
    world.ralph("status PRD.md").says("needs T1");

    world.agent_except("'T1 build'*) echo red > colour ;;");
    world.ralph("exec").exits(0);
    assert_eq!(
        launches_of_t2(&world),
        ["T2 tests 1", "T2 build 1", "T2 audit 1"]
    );
}

#[test]
fn tests_that_the_mended_need_passes_by_itself_are_not_called_red() {
    let world = with_refused_need(
        r#"
        'T1 build 2') name=pear write_code pear ;;
        'T2 tests 1') write_test ;;
        "#,
    );
    let ran = world.ralph("exec").exits(0);
    ran.never_says("Build pear (red");
    has(&world.git("log -1 ralph/prd"), "Ralph-Evidence: coverage");
}
