// The global that the bundled Chart.js defines.
declare const Chart: any;
