<?xml version="1.0"?>
<ruleset name="dueq">
    <file>.</file>
    <file>../../docs</file>
    <file>../../integration_test/languages</file>
    <file>../../integration_test/chaos</file>
    <arg name="extensions" value="php"/>
    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.RequireStrictTypes"/>
    <!-- A test's application is a script, with its classes in one file. -->
    <rule ref="PSR1.Files.SideEffects"><exclude-pattern>*/testdata/*</exclude-pattern><exclude-pattern>*/chaos/*</exclude-pattern></rule>
    <rule ref="PSR1.Classes.ClassDeclaration"><exclude-pattern>*/testdata/*</exclude-pattern></rule>
</ruleset>
