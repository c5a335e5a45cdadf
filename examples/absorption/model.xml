<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="absorption">
    <listOfCompartments>
      <compartment id="body" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="gut" compartment="body" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="blood" compartment="body" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="uptake" value="1" constant="true"/>
      <parameter id="clearance" value="0.2" constant="true"/>
    </listOfParameters>
    <listOfReactions>
      <reaction id="absorbing" reversible="false">
        <listOfReactants><speciesReference species="gut" stoichiometry="1" constant="true"/></listOfReactants>
        <listOfProducts><speciesReference species="blood" stoichiometry="1" constant="true"/></listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><ci>uptake</ci><ci>gut</ci></apply></math>
        </kineticLaw>
      </reaction>
      <reaction id="clearing" reversible="false">
        <listOfReactants><speciesReference species="blood" stoichiometry="1" constant="true"/></listOfReactants>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML"><apply><times/><ci>clearance</ci><ci>blood</ci></apply></math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
