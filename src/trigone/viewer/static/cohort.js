// The study's patients and measures, and where one patient sits among the others of their cohort.

export class Cohort {
  #sorted = new Map();

  constructor(study) {
    Object.assign(this, study);
    this.patients.forEach((patient, place) => {
      const unusedImages = patient.images.flatMap((image) => {
        const reason = image.excluded ? `Excluded: ${image.excluded}` : image.unused && `Not used in the last run: ${image.unused}`;
        return reason ? [`${image.name}: ${reason}`] : [];
      });
      Object.assign(patient, { place, flags: [...patient.flags, ...unusedImages] });
    });
  }

  named = (name) => this.patients.find((patient) => patient.name === name);

  /** The values of a measure in the patient's cohort, rising. */
  peers(measure, { cohort }) {
    if (!this.#sorted.has(measure)) this.#sorted.set(measure, new Map());
    const known = this.#sorted.get(measure);
    const isPeer = (value, place) => value !== null && this.patients[place].cohort === cohort;
    if (!known.has(cohort)) known.set(cohort, Float64Array.from(measure.values.filter(isPeer)).sort());
    return known.get(cohort);
  }

  /** The proportion of the cohort below the patient, with ties counting half. */
  standing(measure, patient) {
    const [value, peers] = [measure.values[patient.place], this.peers(measure, patient)];
    if (value === null) return null;
    return (leading(peers, (other) => other < value) + leading(peers, (other) => other <= value)) / 2 / peers.length;
  }
}

/** How many of the sorted values, from the first, pass the test. */
function leading(values, passes) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (passes(values[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}
