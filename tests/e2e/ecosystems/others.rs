//! One task, from red to green, with each further runner and way of starting one.
//!
//! The ignored tests need large toolchains. `.ci/ecosystems` installs those and runs them.

use crate::world::World;

/// A project with a passing test, and the files of a task that adds `two`.
struct Sample<'a> {
    files: &'a [(&'a str, &'a str)],
    /// A test that fails before any work, if the runner can be told to leave one out.
    known_failure: Option<(&'a str, &'a str)>,
    test: (&'a str, &'a str),
    /// `VALUE` stands for what it returns.
    code: (&'a str, &'a str),
    /// The new test, as the report names it.
    id: &'a str,
}

impl Sample<'_> {
    fn lands(&self, flags: &str) {
        self.lands_in(World::empty(), flags);
    }

    /// The first build is wrong, and must be refused for the new test by name.
    fn lands_in(&self, world: World, flags: &str) {
        world.commit(self.files);
        if let Some(file) = self.known_failure {
            world.commit(&[file]);
        }
        world.write("PRD.md", "- [ ] T1 Add two\n");
        let (code_path, code) = self.code;
        world.write(&format!("../T1 tests 1/{}", self.test.0), self.test.1);
        for (launch, value) in [("tests 1", "0"), ("build 1", "3"), ("build 2", "2")] {
            world.write(
                &format!("../T1 {launch}/{code_path}"),
                &code.replace("VALUE", value),
            );
        }
        world.agent(r#"cp -R "$WORLD/$launch/." ."#);

        let ran = world.ralph(&format!("exec {flags}")).exits(0);
        let ran = ran.says("T1 landed: Add two (red, then green)\n");
        ran.refuses_for(&[&format!("tests failed: {}", self.id)]);
        let changed = world.git("show --format= --name-only ralph/prd");
        assert_eq!(changed.lines().count(), 3, "{changed}");
    }
}

const PYTEST: Sample = Sample {
    files: &[
        ("pytest.ini", ""),
        ("tests/test_one.py", "def test_one(): pass"),
        ("slow/test_up.py", "def test_up(): pass"),
        ("Makefile", "test:\n\tpytest tests\n\tpytest slow\n"),
    ],
    known_failure: None,
    test: (
        "tests/test_two.py",
        "from two import TWO\ndef test_two(): assert TWO == 2",
    ),
    code: ("two.py", "TWO = VALUE"),
    id: "tests/test_two.py::test_two",
};

#[test]
fn pytest_twice_in_one_check_or_with_a_report_of_its_own() {
    PYTEST.lands("--check 'make test'");
    PYTEST.lands("--check 'pytest --junitxml=out/junit.xml'");
}

#[test]
fn a_pytest_that_a_test_starts_is_not_read() {
    let nested = "import subprocess\ndef test_one(tmp_path):\n    \
        (tmp_path / 'test_in.py').write_text('def test_in(): assert 0')\n    \
        assert subprocess.run(['pytest'], cwd=tmp_path).returncode == 1";
    let files = &[("pytest.ini", ""), ("tests/test_one.py", nested)];
    Sample { files, ..PYTEST }.lands("");
}

#[test]
fn unittest() {
    Sample {
        files: &[("test_one.py", "import unittest\nclass One(unittest.TestCase):\n  def test_one(self):\n    'Says.'\n    print('a')")],
        known_failure: None,
        test: ("test_two.py", "import unittest, two\nclass Two(unittest.TestCase):\n  def test_two(self): assert two.TWO == 2"),
        code: ("two.py", "TWO = VALUE"),
        id: "test_two.Two.test_two",
    }
    .lands("--check 'python3 -m unittest'");
}

#[test]
fn two_languages_in_folders_of_their_own() {
    Sample {
        files: &[
            ("api/pyproject.toml", ""),
            ("api/tests/test_one.py", "def test_one(): pass"),
            ("web/package.json", r#"{"scripts": {"test": "jest"}}"#),
            ("web/one.test.js", "it('one', () => {});"),
        ],
        known_failure: Some(("api/tests/test_old.py", "def test_old(): assert 0")),
        test: ("api/tests/test_two.py", PYTEST.test.1),
        code: ("api/two.py", "TWO = VALUE"),
        id: "api/tests/test_two.py::test_two",
    }
    .lands("");
}

#[test]
fn node_test_in_each_package_of_a_workspace() {
    let mut world = World::empty();
    world.set("RALPH_SETUP", "true");
    let one = "require('node:test')('one', () => {});";
    Sample {
        files: &[
            ("package.json", r#"{"workspaces": ["packages/*"]}"#),
            (
                "packages/a/package.json",
                r#"{"name": "a", "scripts": {"test": "node --test"}}"#,
            ),
            (
                "packages/b/package.json",
                r#"{"name": "b", "scripts": {"test": "node --test"}}"#,
            ),
            ("packages/b/one.test.js", one),
        ],
        known_failure: None,
        test: (
            "packages/a/two.test.js",
            "require('node:test')('two', () => require('assert').equal(require('./two'), 2));",
        ),
        code: ("packages/a/two.js", "module.exports = VALUE"),
        id: "two",
    }
    .lands_in(world, "");
}

#[test]
fn cargo_at_any_verbosity() {
    let sample = Sample {
        files: &[
            (
                "Cargo.toml",
                "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n",
            ),
            (
                "Cargo.lock",
                "version = 3\n\n[[package]]\nname = \"shop\"\nversion = \"0.1.0\"\n",
            ),
            ("src/lib.rs", ""),
            ("Makefile", "test:\n\tcargo test -q\n"),
        ],
        known_failure: None,
        test: (
            "tests/two.rs",
            "#[test] fn two() { assert_eq!(shop::TWO, 2) }",
        ),
        code: ("src/lib.rs", "pub const TWO: u8 = VALUE;"),
        id: "two tests/two.rs › two",
    };
    sample.lands("--check 'make test'");
    sample.lands("--check 'cargo test --verbose'");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    Sample {
        files: &[("go.mod", "module shop\n\ngo 1.19\n"), ("one.go", "package shop\n")],
        known_failure: None,
        test: ("two_test.go", "package shop\nimport \"testing\"\nfunc TestTwo(t *testing.T) { if Two() != 2 { t.Fail() } }"),
        code: ("two.go", "package shop\nfunc Two() int { return VALUE }"),
        id: "shop › TestTwo",
    }
    .lands("");
}

const JAVA: Sample = Sample {
    files: &[],
    known_failure: None,
    test: (
        "app/src/test/java/TwoTest.java",
        "public class TwoTest { @org.junit.Test public void two() { org.junit.Assert.assertEquals(2, Two.get()); } }",
    ),
    code: (
        "app/src/main/java/Two.java",
        "class Two { static int get() { return VALUE; } }",
    ),
    id: "TwoTest › two",
};
const JAVA_ONE: (&str, &str) = (
    "app/src/test/java/OneTest.java",
    "public class OneTest { @org.junit.Test public void one() {} }",
);

#[test]
#[ignore = "needs Maven, and Debian's repository of its plugins"]
fn maven_with_modules() {
    let world = World::empty();
    world.sh("mkdir ~/.m2; cp -RL /usr/share/maven-repo ~/.m2/repository 2> /dev/null || true");
    world.write(
        "../home/.m2/settings.xml",
        "<settings><offline>true</offline></settings>",
    );
    let plugin = |name: &str| {
        let versions =
            format!("ls /usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin");
        let version = world.sh(&format!("{versions} | grep '^[0-9.]*$' | tail -n 1"));
        format!(
            "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{}</version></plugin>",
            version.trim()
        )
    };
    let plugins = ["resources", "compiler", "surefire"].map(plugin).concat();
    let name = "<groupId>shop</groupId><artifactId>all</artifactId><version>1</version>";
    let parent = format!(
        "<project><modelVersion>4.0.0</modelVersion>{name}<packaging>pom</packaging>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <modules><module>app</module></modules><build><plugins>{plugins}</plugins></build></project>"
    );
    let module = format!(
        "<project><modelVersion>4.0.0</modelVersion><parent>{name}</parent><artifactId>app</artifactId>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version>
        </dependency></dependencies></project>"
    );
    let old =
        "public class OldTest { @org.junit.Test public void old() { org.junit.Assert.fail(); } }";
    Sample {
        files: &[("pom.xml", &parent), ("app/pom.xml", &module), JAVA_ONE],
        known_failure: Some(("app/src/test/java/OldTest.java", old)),
        ..JAVA
    }
    .lands_in(world, "");
}

#[test]
#[ignore = "needs Gradle, and Debian's JUnit"]
fn gradle_with_subprojects() {
    let build = "apply plugin: 'java'
        sourceSets.test.compileClasspath += files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')
        sourceSets.test.runtimeClasspath += sourceSets.test.compileClasspath";
    let files = &[
        ("settings.gradle", "include 'app'"),
        ("app/build.gradle", build),
        JAVA_ONE,
    ];
    Sample { files, ..JAVA }.lands("");
}

#[test]
#[ignore = "needs CMake"]
fn ctest() {
    let manifest = "cmake_minimum_required(VERSION 3.21)
        project(shop C)
        enable_testing()
        file(GLOB tests tests/*.c)
        foreach(test ${tests})
          get_filename_component(name ${test} NAME_WE)
          add_executable(${name} ${test})
          add_test(${name} ${name})
        endforeach()";
    Sample {
        files: &[
            ("CMakeLists.txt", manifest),
            ("tests/one.c", "int main() { return 0; }"),
        ],
        known_failure: Some(("tests/old.c", "int main() { return 1; }")),
        test: (
            "tests/two.c",
            "#include \"../two.h\"\nint main() { return TWO != 2; }",
        ),
        code: ("two.h", "#define TWO VALUE"),
        id: "two",
    }
    .lands("");
}

#[test]
#[ignore = "needs Ruby and RSpec"]
fn rspec() {
    Sample {
        files: &[("spec/one_spec.rb", "RSpec.describe('one') { it('is') {} }")],
        known_failure: Some((
            "spec/old_spec.rb",
            "RSpec.describe('old') { it('fails (a.b) #1 $x') { raise } }",
        )),
        test: (
            "spec/two_spec.rb",
            "require 'two'\nRSpec.describe('two') { it('is two') { expect(TWO).to eq 2 } }",
        ),
        code: ("lib/two.rb", "TWO = VALUE"),
        id: "spec/two_spec.rb › two is two",
    }
    .lands("");
}

#[test]
#[ignore = "needs Ruby and Rake"]
fn minitest() {
    Sample {
        files: &[
            ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new { |t| t.pattern = 'test/*_test.rb' }"),
            ("test/one_test.rb", "require 'minitest/autorun'\nclass OneTest < Minitest::Test\ndef test_one = puts('a')\nend"),
        ],
        known_failure: Some(("test/old_test.rb", "require 'minitest/autorun'\ndescribe('old') { it('fails here') { flunk } }")),
        test: ("test/two_test.rb", "require 'two'\nclass TwoTest < Minitest::Test\ndef test_two = assert_equal(2, TWO)\nend"),
        code: ("lib/two.rb", "TWO = VALUE"),
        id: "TwoTest#test_two",
    }
    .lands("");
}

#[test]
#[ignore = "needs PHPUnit"]
fn phpunit() {
    let test = |class: &str, body: &str| {
        format!(
            "<?php namespace Shop; class {class}Test extends \\PHPUnit\\Framework\\TestCase {{ function test{class}() {{ {body} }} }}"
        )
    };
    let settings = "<phpunit><testsuites><testsuite name='all'><directory>tests</directory></testsuite></testsuites></phpunit>";
    Sample {
        files: &[
            ("phpunit.xml", settings),
            (
                "tests/OneTest.php",
                &test("One", "$this->assertTrue(true);"),
            ),
        ],
        known_failure: Some(("tests/OldTest.php", &test("Old", "$this->fail();"))),
        test: (
            "tests/TwoTest.php",
            &test("Two", "$this->assertSame(2, require 'src/two.php');"),
        ),
        code: ("src/two.php", "<?php return VALUE;"),
        id: r"Shop\TwoTest::testTwo",
    }
    .lands("");
}
