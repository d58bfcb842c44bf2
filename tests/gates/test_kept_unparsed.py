"""Tests in languages that no reader parses, and in build files."""

import pytest

from teamgate_gates import tests_kept
from tests.gates.changes import change

JAVA = "class ATest {\n  @Test\n  void one() { check(1); }\n  @Test\n  void two() { check(2); }\n}\n"
CMAKE = "enable_testing()\nadd_test(NAME a COMMAND a)\n"
BEFORE = {
    "src/test/java/ATest.java": JAVA,
    "tests/test_a.sh": "test $(a) = 1\n",
    "tests/helper.sh": "a() { echo 1; }\n",
    "tests/fixtures/a.c": "int a;\n",
    "tests/test_utils.sh": "test $(b) = 2\n",
    "t/a.t": "is(a(), 1);\n",
    "spec/a_spec.rb": "it 'adds' do\nend\n",
    "pom.xml": "<project><module>a</module></project>",
    "build.gradle": "test {\n  useJUnitPlatform()\n}\n",
    "CMakeLists.txt": CMAKE,
}


def kinds(edits):
    return [each.kind for each in tests_kept.check(change(BEFORE, edits))]


@pytest.mark.parametrize(
    "edits",
    [
        {"src/test/java/ATest.java": None},
        {"src/test/java/ATest.java": None, "src/test/java/A.java": JAVA},
        {"src/test/java/ATest.java": JAVA.replace("  @Test\n", "", 1)},
        {"src/test/java/ATest.java": JAVA.replace("@Test", "@Test @Disabled", 1)},
        {"tests/test_a.sh": "# later\n"},
        {"tests/test_a.sh": None, "tests/test_a.sh.off": BEFORE["tests/test_a.sh"]},
        {"tests/test_a.sh": None, "tests/disabled/test_a.sh": BEFORE["tests/test_a.sh"]},
        {"t/a.t": None},
        {"tests/test_utils.sh": None},
        {"tests/test_a.sh": None, "tests/a_test.sh": BEFORE["tests/test_a.sh"]},
        {"spec/a_spec.rb": "it 'adds' do\n  skip\nend\n"},
        {"pom.xml": "<project><module>a</module><skipTests>true</skipTests></project>"},
        {"pom.xml": "<project><!-- <module>a</module> --></project>"},
        {"pom.xml": "<module>a</module>maven-surefire-plugin<excludes><exclude>A</exclude></excludes>"},
        {".mvn/maven.config": "-DskipTests"},
        {"build.gradle": "test {\n  useJUnitPlatform()\n  enabled = false\n}\n"},
        {"build.gradle": "test {\n}\n"},
        {"CMakeLists.txt": CMAKE.replace("add_test", "# add_test")},
        {"CMakeLists.txt": CMAKE + "set_tests_properties(a PROPERTIES DISABLED TRUE)"},
    ],
)
def test_it_is_an_exception(edits):
    assert kinds(edits) == ["test"]


@pytest.mark.parametrize(
    "edits",
    [
        {"src/test/java/ATest.java": None, "src/test/java/b/BTest.java": JAVA.replace("ATest", "BTest")},
        {"tests/test_a.sh": None, "tests/test_b.sh": BEFORE["tests/test_a.sh"]},
        {"build.gradle": BEFORE["build.gradle"] + "jar { enabled = false }\n"},
        {"tests/helper.sh": None, "tests/fixtures/a.c": None},
        {"pom.xml": "<project><module>a</module><module>b</module><skipTests>false</skipTests></project>"},
        {"CMakeLists.txt": "enable_testing()\n", "more/CMakeLists.txt": "add_test(NAME a COMMAND a)\n"},
    ],
)
def test_it_is_ordinary_work(edits):
    assert kinds(edits) == []
